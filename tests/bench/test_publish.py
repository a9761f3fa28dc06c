"""The benchmark's command line, and the tables that it writes into the manual."""

import re
import shutil

import pytest

from bench import __main__ as command
from bench import publish, tables

ROWS = [
    {"Step": "`a|b`", "Contender": "vsm", "First run": 0.12345, "Peak MB": 1234},
    {"Step": "`a|b`", "Contender": "peer", "Result": "skipped"},
]


def test_a_table_replaces_the_old_one_and_its_caption_and_reads_back(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "Before.\n\n<!-- t -->\n| Old |\n| --- |\n| 1 |\n\n*Measured long\nago.*\n\nAfter.\n"
    )
    tables.replace([page], "t", ROWS, "Measured today.")
    assert page.read_text() == (
        "Before.\n\n<!-- t -->\n"
        "| Step | Contender | First run | Peak MB | Result |\n"
        "| --- | --- | --: | --: | --- |\n"
        "| `a\\|b` | vsm | 0.123 | 1,234 |  |\n"
        "|  | peer |  |  | skipped |\n"
        "\n*Measured today.*\n\nAfter.\n"
    )
    assert [(row["Step"], row["Result"]) for row in tables.read(page, "t")] == [
        ("`a|b`", ""),
        ("`a|b`", "skipped"),
    ]
    with pytest.raises(ValueError, match="<!-- other -->"):
        tables.replace([page], "other", ROWS)


def test_every_table_of_every_suite_has_one_place_in_the_manual():
    def found(pattern, files):
        texts = (path.read_text("utf-8") for path in publish.ROOT.glob(files))
        return sorted(name for text in texts for name in re.findall(pattern, text))

    assert found(r'yield "([\w-]+)"', "bench/*.py") == found(r"<!-- ([\w-]+) -->\n\|", "docs/*.md")


def test_the_readme_has_every_headline_as_the_benchmarks_page_gives_it():
    page = publish.ROOT / "docs" / "benchmarks.md"
    rows = [row for name in publish.COMPARISONS for row in tables.read(page, name) if row["Ratio"]]
    published = tables.read(publish.ROOT / "README.md", "headline")
    assert published == publish.headlines(rows)
    assert len(published) == len(publish.HEADLINES)


def test_the_headline_is_against_the_fastest_exact_peer_even_if_vsm_loses(tmp_path):
    pytest.importorskip("matplotlib")
    (tmp_path / "docs" / "images").mkdir(parents=True)
    for name in ("README.md", "docs/benchmarks.md"):
        shutil.copy(publish.ROOT / name, tmp_path / name)
    ratios = {"vsm": "1.00×", "slow": "1,200×", "fast": "0.500×", "wrong": "0.100×"}
    common = {"Step": "Window counts", "First run": 1.0, "Warm": 0.5, "Peak MB": 1}
    rows = [common | {"Contender": name, "Ratio": ratio} for name, ratio in ratios.items()]
    rows[-1]["Result"] = "error 1e-2, not within 0.1%"
    publish.publish([("core", rows, "Measured today.")], tmp_path)
    headline = tables.read(tmp_path / "README.md", "headline")[0]
    assert (headline["Against"], headline["Times as fast"]) == ("fast", "0.500×")
    assert (tmp_path / "docs" / "images" / "speed.png").exists()


def test_a_failed_suite_spares_the_others_and_is_the_only_one_resumed(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("VSM_BENCH_CACHE", str(tmp_path))
    calls = []

    def failing(runner):
        calls.append("core")
        raise AssertionError("the results differ")

    def passing(runner):
        calls.append("svd")
        yield "svd", ROWS

    monkeypatch.setattr("bench.core.run", failing)
    monkeypatch.setattr("bench.svd.run", passing)

    def run(*options):
        calls.clear()
        with pytest.raises(SystemExit, match=r"no results: core$"):
            command.main(["core", "svd", *options])
        assert tables.markdown(ROWS) in capsys.readouterr().out
        return calls

    assert run("--resume") == ["core", "svd"]
    assert run("--resume") == ["core"]
    assert run() == ["core", "svd"]
    monkeypatch.setattr(command, "code", lambda: "changed")
    assert run("--resume") == ["core", "svd"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cor"], "no suite named 'cor'"),
        (["--text", "absent.txt"], "no file absent.txt"),
        (["--tests", "absent"], "no folder absent"),
        (["--only", "("], "not a regular expression"),
        (["--processes", "0"], "at least 1"),
        (["--publish", "--only", "PPMI"], "whole tables"),
    ],
)
def test_bad_options_are_named(arguments, message, capsys):
    with pytest.raises(SystemExit):
        command.parse_options(arguments)
    assert message in capsys.readouterr().err

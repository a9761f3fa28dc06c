"""The manual is true: its code runs, and its references match the program."""

import doctest
import inspect
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import vsm
import vsm.distributed
from vsm import cli

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
COMMON = ("self", "memory", "scratch", "n_jobs", "progress")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def transcript(block):
    """Run the lines that start with $ in one shell, and return each with what it printed."""
    commands = re.findall(r"^\$ (.*)", block, re.MULTILINE)
    script = "".join(f"cat <<'END'\n$ {command}\nEND\n{command}\n" for command in commands)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    options = {"env": os.environ | {"PATH": path}, "encoding": "utf-8", "timeout": 300}
    return subprocess.check_output(["bash", "-e", "-c", script], **options)


@pytest.mark.skipif(sys.platform == "win32", reason="needs bash")
@pytest.mark.usefixtures("in_scratch_folder")
@pytest.mark.parametrize(  # The study needs files, which tests/test_study.py provides.
    "page", [page for page in PAGES if page.name != "linguistics.md"], ids=lambda page: page.name
)
def test_every_code_block_runs(page):
    names, ci = {"__name__": "__main__"}, (ROOT / ".ci" / "run").read_text().splitlines()
    for language, block in blocks(page):
        if language == "pycon":
            test = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
            assert not doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed
            names = test.globs
        elif language == "console":
            printed = transcript(block)
            assert doctest.OutputChecker().check_output(block, printed, FLAGS), printed
        else:  # what would run these tests again is run by CI itself
            assert language == "sh"
            assert {line.partition("#")[0].strip() for line in block.splitlines()} <= set(ci)


@each_page
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def described(name, function):
    """Return a signature as docs/api.md writes it."""
    parameters = inspect.signature(function).parameters.values()
    kept = [p.replace(annotation=p.empty) for p in parameters if p.name not in COMMON]
    return f"`{name}{inspect.Signature(kept)}`".replace("'", '"')


def public_names():
    for module in (vsm, vsm.evaluation, vsm.plotting, vsm.distributed):
        prefix = module.__name__.removeprefix("vsm").lstrip(".")
        for name in module.__all__:
            thing = getattr(module, name)
            if inspect.isfunction(thing):
                yield described(f"{prefix}.{name}".lstrip("."), thing)
            elif inspect.isclass(thing) and module is vsm:
                if thing not in (
                    vsm.Change,
                    vsm.Corpus,
                    vsm.SVD,
                    vsm.Index,
                    vsm.Neighbours,
                    vsm.Snippet,
                ):
                    yield described(name, thing)
                for member in (member for member in vars(thing) if member[0] != "_"):
                    value = getattr(thing, member)
                    title = f"{name if inspect.ismethod(value) else ''}.{member}"
                    yield described(title, value) if callable(value) else f"`{title}`"


def test_the_reference_has_every_public_name_as_it_is():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in public_names() if name not in page] == []


def test_the_reference_has_every_command_and_option():
    page = (ROOT / "docs" / "commands.md").read_text("utf-8")
    groups = dict(re.findall(r"^\| \[?(\w+)\S* \| (.*) \|$", page, re.MULTILINE))
    for name, parser in cli._parser()._actions[-1].choices.items():
        options = re.search(rf"^\| `{name}\b.*\|(.*)\|$", page, re.MULTILINE)[1]
        options += "".join(text for group, text in groups.items() if group in options)
        flags = {action.option_strings[-1] for action in parser._actions if action.option_strings}
        flags -= {"--help", "--csv"}  # The page describes --csv once, for every table.
        assert set(re.findall(r"`(--[\w-]+|-[kn])", options)) == flags, name


def example(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def test_searching_a_folder(tmp_path):
    (tmp_path / "pie.txt").write_text("Bake the cherries.\nServe warm.")
    (tmp_path / "car.txt").write_text("Check the oil.")
    (hit,) = example("search_folder.py", tmp_path, "a warm cherry")
    assert all(part in hit for part in ("pie.txt", "cherri", "warm"))


def test_finding_near_duplicates(tmp_path):
    (tmp_path / "shops.csv").write_text(
        "id,name,street\n"
        "1,The Cherry Orchard Bakery,12 Long Meadow Lane\n"
        "2,Quick Fit Tyres,3 Dock Road\n"
        "3,the chery orchard bakery,12 Long Meadow Lane\n"
        "4,Public Library,Market Square\n"
    )
    (pair,) = example("near_duplicates.py", tmp_path / "shops.csv", "id", "name", "street")
    assert pair.split()[1:] == ["'1'", "'3'"]

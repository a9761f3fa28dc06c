import io
import sys
import textwrap
from pathlib import Path

import pytest
from support import words_of

from vsm import Corpus, Tokenizer, cli, load

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

CLEAN = "one café\n\ntwo 我\nthree\n"
DOCUMENTS = {
    "line": [["one", "café"], [], ["two", "我"], ["three"]],
    "paragraph": [["one", "café"], ["two", "我", "three"]],
    "file": [["one", "café", "two", "我", "three"]],
}


def written(data, name="text.txt"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return name


@pytest.mark.parametrize("tokenizer", [None, str.split])
@pytest.mark.parametrize("document", DOCUMENTS)
@pytest.mark.parametrize(
    "text",
    [CLEAN, "\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\r"), CLEAN[:-1]],
    ids=["clean", "BOM", "CRLF", "CR", "no final newline"],
)
def test_a_file_as_users_save_it(text, document, tokenizer):
    paths = [written(text, name) for name in ("a.txt", "b.txt")]
    corpus = Corpus.from_files(paths, document=document, tokenizer=tokenizer)
    assert words_of(corpus) == DOCUMENTS[document] * 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030"])
@pytest.mark.parametrize("document", ["line", "paragraph"])
def test_pieces_may_end_anywhere(n_jobs, encoding, document):
    path = written(((CLEAN + "\n") * 150).replace("\n", "\r\n").encode(encoding))
    corpus = Corpus.from_files(path, document=document, encoding=encoding, n_jobs=n_jobs)
    assert words_of(corpus) == (DOCUMENTS[document] + [[]] * (document == "line")) * 150


def test_an_undecodable_byte_is_reported_with_its_file_and_line(n_jobs):
    path = written(b"fine\r\n" * 500 + b"caf\xe9 noir\n")
    with pytest.raises(ValueError, match=r"text\.txt, line 501: .*encoding.*errors"):
        Corpus.from_files(path, n_jobs=n_jobs)
    assert words_of(Corpus.from_files(path, encoding="latin-1"))[-1] == ["café", "noir"]
    assert words_of(Corpus.from_files(path, errors="replace"))[-1] == ["caf", "noir"]


def test_a_folder_is_read_in_order_without_hidden_entries():
    for name in ("c.txt", "b/2.txt", "a.txt", ".git/HEAD", "b/.DS_Store"):
        written(Path(name).stem, f"texts/{name}")
    written("", "texts/empty.txt")
    corpus = Corpus.from_files(Path("texts"), document="file")
    assert [Path(name).name for name in corpus.names] == ["a.txt", "2.txt", "c.txt", "empty.txt"]
    assert words_of(corpus) == [["a"], ["2"], ["c"], []]


@pytest.mark.parametrize(
    "data",
    [
        b"%PDF-1.7\n1 0 obj\n",
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        b"\xff\xd8\xff\xe0\0\x10JFIF\0\1\1\0\0\1",
    ],
)
@pytest.mark.parametrize("errors", ["strict", "replace"])
def test_a_file_that_is_not_text_is_named(data, errors):
    written("words", "texts/a.txt")
    written(data, "texts/scan")
    with pytest.raises(ValueError, match="scan is not a text file"):
        Corpus.from_files("texts", errors=errors)


WORDS = "ab cd " * 500_000
LONG = {
    "a.txt": "x" * len(WORDS),
    "a.csv": f'id,text\n1,"{WORDS}"\n'.replace(" ", "\n"),
    "a.jsonl": f'{{"text": "a"}}\n{{"text": "{WORDS}"}}\n',
    "a.json": f'["a", "{WORDS}"]',
    "a.conllu": ("2\tword" + "\t_" * 8 + "\n") * 120_000,
    "paragraph": WORDS.replace(" ", "\n"),
}


@pytest.mark.parametrize("name", LONG)
def test_a_document_or_word_that_cannot_fit_in_the_budget_is_refused(name):
    # The scanner takes a paragraph in pieces, but a function needs all of it.
    options = {"document": "paragraph", "tokenizer": str.split} if name == "paragraph" else {}
    with pytest.raises(ValueError, match=r"memory=40MB is too small for .* held whole"):
        Corpus.from_files(written(LONG[name], name), memory="40MB", **options)


@pytest.mark.parametrize(
    ("name", "start", "row", "end"),
    [
        ("a.txt", "", "{} ", ""),
        ("a.csv", "text\n", "{}\n", ""),
        ("a.json", "[", '"{}",', '""]'),
    ],
)
def test_the_limit_is_not_on_a_whole_file_or_a_plain_line(name, start, row, end):
    path = written(start + row.format("words " * 1000) * 500 + end, name)
    assert len(Corpus.from_files(path, memory="40MB").ids) == 500_000


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert words_of(Corpus.from_files("-")) == DOCUMENTS["line"]


@pytest.mark.parametrize(
    ("paths", "options", "error", "message"),
    [
        ("missing.txt", {}, FileNotFoundError, "missing.txt"),
        ([], {}, ValueError, "no documents"),
        (3, {}, TypeError, "paths"),
        ("text.txt", {}, ValueError, "text.txt has no text"),
        ("text.txt", {"encoding": "klingon"}, ValueError, "klingon"),
        ("text.txt", {"encoding": "hex"}, ValueError, "hex"),
        ("text.txt", {"document": "page"}, ValueError, "document"),
    ],
)
def test_bad_input(paths, options, error, message):
    written("")
    with pytest.raises(error, match=message):
        Corpus.from_files(paths, **options)


def test_an_open_file_is_not_taken_for_a_list_of_paths():
    with pytest.raises(TypeError, match="from_texts"):
        Corpus.from_files(io.StringIO("a\nb\n"))


def test_our_own_files_in_a_folder_are_skipped():
    Path("a.txt").write_text("one")
    Corpus.from_files(".").save("b.vsm")
    assert words_of(Corpus.from_files(".")) == [["one"]]


@pytest.mark.parametrize("document", ["line", "file"])
@pytest.mark.parametrize("ending", ["\n", "", "\nend", "\n" + "long " * 40], ids=repr)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"], ids=repr)
def test_threads_read_their_own_ranges_of_a_file(newline, ending, document, tune, pools):
    tune(GRAIN=32)
    lines = [f"w{i % 9} café " * (30 if i % 20 == 7 else i % 3) for i in range(60)] + ["x"]
    text = "\n".join(lines) + ending
    path = written("\ufeff" + text.replace("\n", newline))
    corpus = Corpus.from_files([path, written(text, "b.txt")], document=document, n_jobs=3)
    expected = text.splitlines() if document == "line" else [text]
    assert words_of(corpus) == [document.split() for document in expected] * 2
    assert 3 in pools


def test_a_bad_byte_in_the_middle_of_a_large_file_is_reported_or_replaced(tune):
    tune(GRAIN=32)
    path = written(b"fine\n" * 100 + b"caf\xe9noir\n" + b"fine\n" * 100)
    with pytest.raises(ValueError, match=r"text\.txt, line 101: byte 0xe9"):
        Corpus.from_files(path, n_jobs=2)
    assert words_of(Corpus.from_files(path, errors="ignore", n_jobs=2))[100] == ["cafnoir"]


def test_a_lone_carriage_return_ends_a_line_in_every_range_of_a_file(tune):
    tune(GRAIN=32)
    corpus = Corpus.from_files(written("a\rb\n" * 100), n_jobs=2)
    assert words_of(corpus) == [["a"], ["b"]] * 100


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"include": "*.txt"}, ["c", "a", "b"]),
        ({"include": "**/*.TXT", "exclude": "_sources"}, ["a", "b"]),
        ({"include": ["sub/*"]}, ["b"]),
        ({"exclude": ["*.js", "_sources/"]}, ["a", "b"]),
    ],
)
def test_patterns_choose_among_the_files_of_a_folder(options, expected):
    for name in ("a.txt", "sub/b.txt", "_sources/c.txt", "d.js"):
        written(Path(name).stem, f"site/{name}")
    assert words_of(Corpus.from_files("site", **options)) == [[word] for word in expected]
    with pytest.raises(ValueError, match=r"d\.js .*include or exclude"):
        Corpus.from_files("site")


@pytest.mark.parametrize("name", ["a.srt", "a.RTF", "a.ipynb", "a.vtt.gz", "subtitles.txt"])
def test_markup_that_no_reader_knows_is_refused(name):
    with pytest.raises(ValueError, match="set format"):
        Corpus.from_files(written("1\n00:00:01,000 --> 00:00:02,000\nHello\n", name))


PARAGRAPH = (
    "The fox ran over a hill and into the dark wood. Nobody saw where it went after that. " * 5
)


@pytest.mark.parametrize("tokenizer", [None, Tokenizer().__call__], ids=["C", "py"])
def test_wrapped_prose_is_read_by_paragraphs(tokenizer, tune):
    tune(GRAIN=37)
    path = written("\n" + "\n \n".join([textwrap.fill(PARAGRAPH + "End.", 70)] * 9))
    corpus = Corpus.from_files(path, tokenizer=tokenizer)
    assert words_of(corpus) == [Tokenizer()(PARAGRAPH + "End.")] * 9
    assert len(Corpus.from_files(path, document="line")) == Path(path).read_text().count("\n") + 1


def test_wrapped_prose_without_paragraphs_is_refused():
    with pytest.raises(ValueError, match="set document"):
        Corpus.from_files(written(textwrap.fill(PARAGRAPH * 3, 70)))


def test_lines_of_one_length_are_not_wrapped_prose():
    assert len(Corpus.from_files(written((("red fox " * 8 + "\n") * 9 + "\n") * 3))) == 30


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_a_file_that_links_lead_to_is_read_once():
    written("one", "texts/a/b.txt")
    Path("texts/link").symlink_to("a")
    assert words_of(Corpus.from_files("texts")) == [["one"]]


def test_a_command_takes_patterns_and_a_snowball_list_in_utf8():
    written("<p>le thé été the".encode("cp1252"), "site/page")
    written("var x", "site/a.js")
    written(" | French\nle  | the\nété\n", "stop.txt")
    options = ["--format=html", "--exclude=*.js", "--encoding=cp1252", "--stop-words=stop.txt"]
    assert cli.main(["count", "site", *options, "-o", "a.vsm"]) == 0
    assert set(load("a.vsm").rows) == {"thé", "the"}

from pathlib import Path

import pytest
from support import words_of

import vsm
from vsm.text import markup

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def read(name, text, saved_as="utf-8", **options):
    Path(name).write_bytes(text.encode(saved_as))
    return vsm.Corpus.from_files(name, **options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<style>p{color:red}</style><p class="x">caf&eacute;</p>', "café"),
        ("<h1>a</h1><p>b<br>c<li>d<table><tr><td>e<td>f</table>g", "a b c d e f g"),
        ("<p><b>W</b>ord<!-- note -->s<sup>1</sup>", "words 1"),
        ("<script>if (a<b) c</script><template><p>d</p></template>e", "e"),
        ('<nav><p>a</nav><div role="navigation">b</div><p hidden>c</p><p class="nav">d', "d"),
        ('<meta charset="iso-8859-1"><p>café', "café"),
        ("<p>a</p></body></html><p>b", "a b"),
        pytest.param("<div>" * 5000 + "deep", "deep", id="deep"),
    ],
)
def test_only_the_text_of_html(text, expected):
    corpus = read("a.html", text)
    assert (corpus.names, words_of(corpus)) == (["a.html"], [expected.split()])


def test_an_empty_page_is_an_empty_document():
    Path("0.html").touch()
    Path("1.html").write_text("<p>a")
    assert words_of(vsm.Corpus.from_files(".")) == [[], ["a"]]


def test_a_page_has_a_title_and_paragraphs():
    text = "<title>Red\nfox</title><p>a\n\nb</p><p>c</p>"
    assert markup.read("a", [text.encode()], True, "utf-8")[1][0] == "Red fox"
    corpus = read("a.html", text, document="paragraph")
    assert words_of(corpus) == [["red", "fox"], ["a", "b"], ["c"]]


@pytest.mark.parametrize("encoding", ["utf-8", "iso-8859-1", "utf-16"])
def test_tei(encoding):
    text = (
        f'<?xml version="1.0" encoding="{encoding}"?><!DOCTYPE TEI [<!ENTITY e "é">]>'
        '<TEI xmlns="urn:tei"><teiHeader><p>licence</p></teiHeader><text><l><hi>C</hi>af&e;</l>'
        '<l>thé<lb/>no\n<lb break="no"/>ir<note>a</note></l></text></TEI>'
    )
    assert words_of(read("a.xml", text, encoding)) == [["café", "thé", "noir", "a"]]


@pytest.mark.parametrize(
    "text",
    [
        '<!DOCTYPE a [<!ENTITY e SYSTEM "other.txt">]><a>&e;</a>',
        '<!DOCTYPE a SYSTEM "other.dtd"><a>caf&e;</a>',
        '<!DOCTYPE a [<!ENTITY % p SYSTEM "other.dtd">%p;]><a>&e;</a>',
        "<a><b>cut",
        "<a>one</a><a>two</a>",
    ],
)
def test_xml_that_is_broken_or_needs_another_file_is_refused(text):
    Path("other.txt").write_text("private")
    Path("other.dtd").write_text('<!ENTITY e "private">')
    with pytest.raises(ValueError, match=r"a\.xml"):
        read("a.xml", text)

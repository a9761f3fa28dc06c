"""Takes the text out of HTML and XML, with lxml."""

from collections.abc import Iterable, Mapping
from typing import Any


def _names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


# The elements of HTML and TEI that may start or end inside a word, and those that are paragraphs.
# Any other element separates words.
_INLINE = _names(
    "a abbr b bdi bdo big cite code data del dfn em font i ins kbd mark nobr q rb ruby s samp "
    "small span strike strong sub time tt u var wbr "
    "add bold c damage emph emphasis ex g hi italic supplied unclear"
)
_BLOCKS = _names(
    "address article aside blockquote body caption dd details div dl dt fieldset figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 header hr legend li main ol p pre section summary table title "
    "tr ul ab head item lg para row sp"
)
# What the markup itself declares not to be the document's text.
_SKIPPED_HTML = _names("script style template noscript iframe nav svg rp rt")
_SKIPPED_XML = _names("script style teiHeader fw")
_SKIPPED_ROLES = _names("navigation search banner contentinfo")


def read(
    path: str, pieces: Iterable[bytes], is_html: bool, encoding: str | None
) -> tuple[str, list[str]]:
    """Return a file's title and paragraphs. With no `encoding`, XML has the one that it declares.

    The title is the first <title> outside a picture. It is a paragraph too, unless it is skipped.
    """
    from lxml import etree

    parser: Any
    kind = "HTML" if is_html else "XML"
    options: Any = {"target": _Paragraphs(is_html), "encoding": encoding, "no_network": True}
    if is_html:
        parser = etree.HTMLParser(huge_tree=True, **options)
    else:  # Other files and hosts are never read, and libxml2 limits how far entities may expand.
        parser = etree.XMLParser(resolve_entities="internal", load_dtd=False, **options)
    try:
        parser.feed(b"")
        for piece in pieces:
            parser.feed(piece)
        page: tuple[str, list[str]] = parser.close()
    except etree.LxmlError as error:
        raise ValueError(f"{path} is not well-formed {kind}: {error}") from None
    for entry in parser.feed_error_log:  # these lose text, though the parser goes on
        if entry.level == etree.ErrorLevels.FATAL or "UNDECLARED_ENTITY" in entry.type_name:
            raise ValueError(f"{path}, line {entry.line}: {entry.message}")
    return page


class _Paragraphs:
    """The target of lxml's parser, which gathers text without building a tree."""

    def __init__(self, is_html: bool) -> None:
        self._is_html, self._skipped = is_html, _SKIPPED_HTML if is_html else _SKIPPED_XML
        self._paragraphs: list[str] = []
        self._parts: list[str] = []  # of the paragraph that is being read
        self._open: list[str] = []  # the names of the elements around this place
        self._n_skipping = 0  # how many of them are, or are inside, one that is skipped
        self._title: list[str] = []  # its parts
        self._title_depth = 0  # inside the title, its place in `_open`, counted from 1

    def start(self, tag: str, attributes: Mapping[str, Any]) -> None:
        name = tag.rpartition("}")[2]  # without its namespace
        if attributes.get("break") == "no":  # TEI's line break inside a word
            name, self._parts = "wbr", ["".join(self._parts).rstrip()]
        is_chrome = self._is_html and (
            attributes.get("role") in _SKIPPED_ROLES
            or attributes.get("hidden", "until-found") != "until-found"
        )
        if self._n_skipping or is_chrome or name in self._skipped:
            self._n_skipping += 1
        self._open.append(name)
        if name == "title" and not self._title and "svg" not in self._open:
            self._title_depth = len(self._open)
        self._separate(name)

    def end(self, tag: str) -> None:
        self._separate(self._open.pop() if self._open else tag)
        if len(self._open) < self._title_depth:
            self._title_depth = 0
        self._n_skipping = max(self._n_skipping - 1, 0)

    def data(self, text: str) -> None:
        if self._title_depth:
            self._title.append(text)
        if not self._n_skipping:
            self._parts.append(text)

    def close(self) -> tuple[str, list[str]]:
        self._separate("p")
        return " ".join("".join(self._title).split()), self._paragraphs

    def _separate(self, name: str) -> None:
        if name in _BLOCKS:
            if words := "".join(self._parts).split():
                self._paragraphs.append(" ".join(words))
            self._parts = []
        elif name not in _INLINE and name not in ("rp", "rt"):
            self._parts.append(" ")

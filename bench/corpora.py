"""Builds the standard corpora in the cache folder. They are UTF-8, with one document a line.

dictionaries.txt  entries of GCIDE, WordNet and FOLDOC (Debian's dict-* packages)
prose.txt         books, news, speeches and reviews (conda-forge's nltk_data)
all.txt           the two, one after the other
books.txt         758 books of Lahiri's (2014) Project Gutenberg collection, a paragraph a line

Building the first three needs apt-get and micromamba, and takes a few minutes. No package has
the books, so that file must be put in the cache folder, or given with --text.
"""

import gzip
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from bench import cache

DICTIONARIES = ["gcide", "wn", "foldoc"]
BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
PARAGRAPH, LINE, FILE = r"\n\s*\n", r"\n", r"\Z"
PROSE = {
    "gutenberg/*.txt": PARAGRAPH,
    "abc/*.txt": PARAGRAPH,
    "state_union/*.txt": LINE,
    "inaugural/*.txt": PARAGRAPH,
    "movie_reviews/*/*.txt": FILE,
    "reuters/t*/*": FILE,
    "europarl_raw/english/*": LINE,
    "webtext/*.txt": LINE,
    "brown/c???": PARAGRAPH,
}


def number(digits: str) -> int:
    """Decode an offset or a length in a dictd index, which writes them in base 64."""
    return sum(BASE64.index(d) << 6 * i for i, d in enumerate(reversed(digits)))


def packages() -> Path:
    """Return the folder in which packages are unpacked."""
    folder = cache.folder() / "packages"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def debian(name: str) -> Path:
    """Unpack a Debian package, unless that was done before, and return the root of its files."""
    root = packages()
    if not any(root.glob(f"{name}_*.deb")):
        subprocess.run(["apt-get", "update", "-qq"], check=False)  # This fails unless we are root.
        subprocess.run(["apt-get", "download", name], cwd=root, check=True)
        subprocess.run(["dpkg-deb", "-x", next(root.glob(f"{name}_*.deb")), root], check=True)
    return root


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def in_nltk(pattern: str) -> list[str]:
    """Return the texts of some of NLTK's files, after installing them if they are missing."""
    prefix = packages() / "nltk"
    if not prefix.exists():
        options = "-qy", "-p", prefix, "-c", "conda-forge", "--no-deps"
        subprocess.run(["micromamba", "create", *options, "nltk_data"], check=True)
    return [read(path) for path in sorted((prefix / "lib/nltk_data/corpora").glob(pattern))]


def dictionary(name: str) -> tuple[list[str], dict[str, int]]:
    """Return the entries of a dictionary, and the position of each lower-case headword's entry."""
    dictd = debian(f"dict-{name}") / "usr/share/dictd"
    body = gzip.decompress((dictd / f"{name}.dict.dz").read_bytes())
    index = (dictd / f"{name}.index").read_text(errors="replace").splitlines()
    rows = [line.split("\t") for line in index]
    spans = [(number(row[1]), number(row[2])) for row in rows]
    positions = {span: i for i, span in enumerate(sorted(set(spans)))}
    entries = [body[start : start + size].decode(errors="replace") for start, size in positions]
    return entries, {row[0].lower(): positions[span] for row, span in zip(rows, spans, strict=True)}


def prose_documents() -> Iterator[str]:
    for pattern, separator in PROSE.items():
        for text in in_nltk(pattern):
            if pattern.startswith("brown"):
                text = re.sub(r"/[^\s/]+(?=\s)", "", text)  # part-of-speech tags
            yield from re.split(separator, text)


def as_lines(documents: Iterable[str]) -> str:
    lines = (" ".join(document.split()) for document in documents)
    return "".join(f"{line}\n" for line in lines if line)


def lines(path: Path, most: int | None = None) -> list[str]:
    """Return a file's lines, or at most `most` of them, spread evenly over the file."""
    with open(path, encoding="utf-8-sig") as file:
        listed = [line.rstrip("\n") for line in file]
    return listed[:: max(1, len(listed) // most)][:most] if most else listed


def standard(name: str) -> Path:
    """Return the path of a standard corpus, after building it if it is missing."""
    path = cache.folder() / f"{name}.txt"
    if name == "books" and not path.exists():
        raise SystemExit(
            f"{path} is missing, and is not built here. It holds 758 books of Lahiri's (2014) "
            "Project Gutenberg collection, a paragraph a line. Put it there, or give --text FILE"
        )
    if not path.exists():
        missing = [tool for tool in ("apt-get", "micromamba") if not shutil.which(tool)]
        if missing:
            raise SystemExit(
                f"building {path} needs {missing[0]}; or run make bench TEXT=yours.txt"
            )
        dictionaries = "".join(as_lines(dictionary(name)[0]) for name in DICTIONARIES)
        prose = as_lines(prose_documents())
        for stem, text in {
            "dictionaries": dictionaries,
            "prose": prose,
            "all": dictionaries + prose,
        }.items():
            (cache.folder() / f"{stem}.txt").write_text(text, encoding="utf-8")
    return path

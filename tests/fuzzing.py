"""What must hold for any bytes at all. tools/fuzz.py searches for bytes that break it."""

import warnings
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import numpy as np
from support import words_of

import vsm
from vsm import _archive, _cpu, _intern, _judgements, _scan, reference

FIXTURES = Path(__file__).parent / "fixtures"


@contextmanager
def as_file(name, data):
    """Give a file with these bytes. It may be refused, but only by a ValueError."""
    Path(name).write_bytes(data)
    with suppress(ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        yield name


def scanner(data):
    options = {"lowercase": len(data) % 2 == 0, "punctuation": len(data) % 4 < 2}
    tokenizer, text = vsm.Tokenizer(**options), data.decode(errors="replace")
    expected = reference.tokenize(text, **options)
    assert tokenizer(text) == expected
    assert words_of(vsm.Corpus.from_texts([text, "a"], tokenizer=tokenizer))[0] == expected
    # The kernel is never given bytes that are not UTF-8, but even those must not hurt it.
    buffers = np.empty(_scan.room_for(len(data)), np.uint8), np.empty(len(data) + 1, np.int32)
    tokenizer._scanner.scan(data, True, _cpu.level, _intern.WordTable(), *buffers)


def tables(data):
    for name, options in [("a.csv", {"name_column": "id"}), ("a.jsonl", {}), ("a.txt", {})]:
        with as_file(name, data) as path:
            vsm.Corpus.from_files(path, **options)


def vectors(data):
    for format in ("word2vec", "word2vec-binary", "glove"):
        with as_file("vectors", data) as path:
            assert np.isfinite(vsm.Vectors.read(path, format).values).all()


def judgements(data):
    with as_file("pairs", data) as path:
        _judgements.pairs(path, "utf-8", "score" if len(data) % 2 else None)
    with as_file("questions", data) as path:
        _judgements.questions(path, "utf-8")


def archive(data):
    # Checksums would stop nearly every change before it reached anything of interest.
    unchecked = mock.patch.object(_archive.Reader, "_verified", lambda r, n: r._members[n].data)
    with unchecked, as_file("a.vsm", data) as path:
        loaded = vsm.load(path)
        repr(loaded)
        if isinstance(loaded, vsm.Corpus):
            vsm.word_word(loaded), vsm.term_document(loaded)
        elif isinstance(loaded, vsm.Matrix):
            vsm.ppmi(loaded.T), loaded + loaded, loaded.prune(2)
        elif isinstance(loaded, vsm.Vectors):
            vsm.nearest(loaded)
        elif isinstance(loaded, vsm.Index):
            loaded.search(["cats", "sat"]), loaded.duplicates()


SEEDS = {
    scanner: ["Don’t cafe\u0301 İz 我爱 a\u200db so\u00adft ΟΔΟΣ\n".encode()],
    tables: [b'Title\n\nid;text\n1;"a\nb"\n', b'{"id": 1, "text": "a\\u00e9"}\n'],
    vectors: [b"2 2\na 1 2.5\nb -3 4e1\n", b"1 1\na \0\0\x80?\n"],
    judgements: [b"x,y,score\na,b,1.5\nc,d,2\n", b": one\na b c d\n"],
    archive: [path.read_bytes() for path in sorted(FIXTURES.glob("*/*.vsm"))],
}

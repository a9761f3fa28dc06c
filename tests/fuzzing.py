"""What must hold for any bytes at all. tools/fuzz.py searches for bytes that break it.

Each target returns whether any reader took the bytes.
"""

import io
import warnings
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from support import words_of

import vsm
from vsm import evaluation, reference
from vsm._native import intern as _intern
from vsm._native import scan as _scan
from vsm._support import archive as _archive
from vsm._support import tuning
from vsm.vectors import formats as _formats

FIXTURES = Path(__file__).parent / "fixtures"


def tried(read, name, data, *arguments, **options):
    """Return what is read from a file of these bytes. Only a ValueError may refuse it."""
    Path(name).write_bytes(data)
    with suppress(ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return read(name, *arguments, **options)


def scanner(data):
    options = {"lowercase": len(data) % 2 == 0, "punctuation": len(data) % 4 < 2}
    options["language"] = [None, "turkish", "catalan"][len(data) % 3]
    tokenizer, text = vsm.Tokenizer(**options), data.decode(errors="replace")
    expected = reference.tokenize(text, **options)
    assert tokenizer(text) == expected
    assert words_of(vsm.Corpus.from_texts([text, "a"], tokenizer=tokenizer))[0] == expected
    # The kernel is never given bytes that are not UTF-8, but even those must not hurt it.
    buffers = np.empty(_scan.room_for(len(data)), np.uint8), np.empty(len(data) + 1, np.int32)
    tokenizer._scanner.scan(data, True, tuning.VECTOR_LEVEL, _intern.WordTable(), *buffers)
    return True


def tables(data):
    named = tried(vsm.Corpus.from_files, "a.csv", data, name_column="id")
    tried(vsm.Corpus.from_files, "a.txt", data)
    tried(vsm.Corpus.from_files, "a.csv", data, metadata=["id"])
    numbered = tried(vsm.Corpus.from_files, "a.tsv", data, header=False, column=2, metadata=[1])
    return any([named, numbered, tried(vsm.Corpus.from_files, "a.csv", data)])


def records(data):
    tried(vsm.Corpus.from_files, "a.json", data, name_column="id", metadata=["year"])
    corpus = tried(vsm.Corpus.from_files, "a.json", data)
    with tuning.override(GRAIN=7):  # where the pieces end changes nothing
        again = tried(vsm.Corpus.from_files, "a.json", b" " * 1020 + data, n_jobs=1)
    assert corpus is None or words_of(again) == words_of(corpus)
    return corpus is not None


def markup(data):
    found = [tried(vsm.Corpus.from_files, name, data) for name in ("a.html", "a.xml")]
    return any(corpus is not None for corpus in found)


def conllu(data):
    tried(vsm.Corpus.from_files, "a.txt", data, column=["lemma", "upos"], metadata=["newdoc id"])
    tried(vsm.Corpus.from_files, "a.conllu", data, name_column="sent_id")
    return tried(vsm.Corpus.from_files, "a.conllu", data) is not None


def parquet(data):
    tried(vsm.Corpus.from_files, "a.parquet", data, tokenizer=str.split, metadata=["year"])
    options = {"name_column": "id", "metadata": ["year", "id"], "memory": "100MB"}
    return tried(vsm.Corpus.from_files, "a.parquet", data, **options) is not None


def parquet_seed(**options):
    table = pa.table({"id": ["a", "b"], "text": ["red café", None], "year": [1999, None]})
    pq.write_table(table, file := io.BytesIO(), compression="none", store_schema=False, **options)
    return file.getvalue()


def vectors(data):
    found = [tried(vsm.Vectors.read, "vectors", data, format) for format in _formats.READABLE]
    tried(_formats.format_of, "vectors", data)
    assert all(np.isfinite(each.values).all() for each in filter(None, found))
    return any(found)


def judgements(data):
    Path("qrels").mkdir(exist_ok=True)
    Path("queries.jsonl").write_text('{"_id": "q", "text": "a"}')
    tried(evaluation._read_pairs, "pairs", data, "utf-8", "score")
    pairs = tried(evaluation._read_pairs, "pairs", data, "utf-8", None)
    questions = tried(evaluation._read_questions, "questions", data, "utf-8")
    return any(
        [pairs, questions, tried(lambda _: evaluation._read_queries(".", "a"), "qrels/a.tsv", data)]
    )


def archive(data):
    # Checksums would stop nearly every change before it reached anything of interest.
    with mock.patch.object(_archive.Reader, "_verify"):
        loaded = tried(vsm.load, "a.vsm", data)
    repr(loaded)
    if isinstance(loaded, vsm.Corpus):
        vsm.word_word(loaded), vsm.term_document(loaded)
    elif isinstance(loaded, vsm.Matrix):
        for use in (lambda _: vsm.ppmi(loaded.T), lambda _: (loaded + loaded).prune(2)):
            tried(use, "a.vsm", b"")  # weights and negative counts are refused
    elif isinstance(loaded, vsm.Vectors):
        vsm.nearest(loaded)
    elif isinstance(loaded, vsm.Index):
        loaded.search(["cats", "sat"]), loaded.duplicates()
    return loaded is not None


SEEDS = {
    scanner: [
        "Don’t cafe\u0301 İz 我爱 a\u200db so\u00adft ΟΔΟΣ\n".encode(),
        "l'aigua porta'l col·lecció カナｶﾞaひ ภาษาa\n".encode(),
        "\u05e6\u05d4\"\u05dc \u05d2' \u05d0\u05f4\u05d1 \u06cc\u200c\u062e\n".encode(),
    ],
    tables: [b'Title\n\nid;text\n1;"a\nb"\n', b'1.5\t"a" b\n2\tc\n', b'"text"\n"1" "a\\"b"\n'],
    records: [b'{"id": 1, "text": "a\\u00e9", "year": 2e3}\n', b'[{"Text": "a"},\n"b"]'],
    markup: [b"<p>a<b>b</b>&eacute;<script>c", b'<!DOCTYPE a [<!ENTITY e "b">]><a>&e;<lb/>c</a>'],
    conllu: [
        b"# newdoc id = d\n# sent_id = 1\n1-2\tab" + b"\t_" * 8 + b"\n1\ta\ta\tX" + b"\t_" * 6,
        b"# global.columns = ID FORM\n1\ta\n\n1\tb\n",
    ],
    parquet: [parquet_seed(), parquet_seed(use_dictionary=False)],
    vectors: [b"2 2\na 1 2.5\nb -3 4e1\n", b"1 1\na \0\0\x80?\n", b"1 1\na b \0\0\x80?"],
    judgements: [
        b"x,y,score\na,b,1.5\nc,d,2\n",
        b"a b 2 1 3\nc d 2 2\n",
        b"q 0 d 1\n",
        b": one\na b c d\n",
        b"query-id,corpus-id,score\nq,d,1",
    ],
    archive: [path.read_bytes() for path in sorted(FIXTURES.glob("*/*.vsm"))],
}

import os
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors
from numpy.testing import assert_array_equal

import vsm
from vsm.vectors import formats

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
WORDS = ["the", "café", "猫", "3", "don't", "<b>"]
VALUES = (np.random.default_rng(0).normal(size=(6, 5)) * [1, 1e-8, 1e8, 1, 1]).astype(np.float32)
FORMATS = ["word2vec", "word2vec-binary", "glove"]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # gensim's, on GloVe
@pytest.mark.parametrize("format", FORMATS)
def test_gensim_reads_ours(format):
    vsm.Vectors(VALUES, WORDS).export("words", format)
    options = {"binary": format == "word2vec-binary", "no_header": format == "glove"}
    theirs = KeyedVectors.load_word2vec_format("words", **options)
    assert theirs.index_to_key == WORDS
    assert_array_equal(theirs.vectors, VALUES)


@pytest.mark.parametrize("path", ["words", "words.gz"])
@pytest.mark.parametrize("format", FORMATS)
def test_we_read_gensims(format, path):
    theirs = KeyedVectors(5)
    theirs.add_vectors(WORDS, VALUES)
    options = {"binary": format == "word2vec-binary", "write_header": format != "glove"}
    theirs.save_word2vec_format(path, **options)
    ours = vsm.Vectors.read(path, format)
    assert ours.labels == WORDS
    assert_array_equal(ours.values, VALUES)


ODD = [" ", "", "\t", "route 66", "new york", ". . .", "cat ", " cat", "dog\r", "vitamin c"]
SPACES = ["a\xa0b", "\xa0", "\u3000", "a\u2028b", "a\x85", "\x1c", "\ufeffthe"]


@pytest.mark.parametrize("width", [2, 50])
@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("word", ODD + SPACES, ids=ascii)
def test_any_word_that_gensim_writes_is_read(word, format, width):
    values = np.random.default_rng(len(word)).normal(size=(3, width)).astype(np.float32)
    orders = [["cat", word, "dog"], ["cat", "dog", word], [word, "cat", "dog"]]
    for words in orders[: 2 if word.startswith("\ufeff") else 3]:
        theirs = KeyedVectors(width)
        theirs.add_vectors(words, values)
        options = {"binary": format == "word2vec-binary", "write_header": format != "glove"}
        theirs.save_word2vec_format("words", **options)
        ours = vsm.Vectors.read("words", format)
        assert (ours.labels, formats.format_of("words")) == (words, format)
        assert_array_equal(ours.values, values)


@pytest.mark.parametrize("end", [b"", b"\n"])
def test_a_binary_vector_may_start_with_what_looks_like_the_rest_of_a_word(end, tune):
    tune(GRAIN=64)
    values = np.random.default_rng(0).normal(size=(900, 2)).astype("<f4")
    data = values.view(np.uint8)
    data[::3, 0], data[1::3, :2], data[2::3, :3] = list(b" "), list(b"a "), list(b"a  ")
    words = [f"w{i}" for i in range(900)]
    records = (
        w.encode() + b" " + row.tobytes() + end for w, row in zip(words, values, strict=True)
    )
    Path("words").write_bytes(b"900 2\n" + b"".join(records))
    ours = vsm.Vectors.read("words", "word2vec-binary")
    assert ours.labels == words
    assert_array_equal(ours.values, values)


def test_the_header_tells_a_number_in_a_word_from_the_vector():
    Path("words").write_text("2 2\ncat 1 2\nroute 66 3 4\n")
    assert vsm.Vectors.read("words")["route 66"].tolist() == [3, 4]


@pytest.mark.parametrize("format", FORMATS)
def test_words_with_unicode_spaces_are_exported(format):
    vsm.Vectors(np.eye(len(SPACES)), SPACES).export("words", format)
    assert vsm.Vectors.read("words", format).labels == SPACES
    if format == "glove":
        with pytest.raises(ValueError, match="byte-order mark"):
            vsm.Vectors(np.eye(1), SPACES[-1:]).export("words", format)
    else:
        theirs = KeyedVectors.load_word2vec_format("words", binary=format != "word2vec")
        assert theirs.index_to_key == SPACES


def test_a_gzip_header_holds_the_final_name():
    vsm.Vectors(VALUES, WORDS).export("v.txt.gz")
    assert Path("v.txt.gz").read_bytes()[10:16] == b"v.txt\0"


def test_the_projector_gets_a_row_and_a_label_for_each_word():
    vsm.Vectors(VALUES[:2], ["New York", "猫"]).export("logs", "projector")
    assert_array_equal(np.loadtxt("logs/vectors.tsv", np.float32, delimiter="\t"), VALUES[:2])
    assert Path("logs/metadata.tsv").read_text("utf-8") == "New York\n猫\n"


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("label", ["New York", "a\nb", "a\tb", ""])
def test_a_label_that_would_not_read_back_is_named(format, label):
    with pytest.raises(ValueError, match="cannot be written") as error:
        vsm.Vectors(np.eye(2), ["fine", label]).export("words", format)
    assert repr(label) in str(error.value)
    assert not os.listdir()


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf2 2\r\na 1 2 \r\n\r\nb 3 4",
        b"2\t2\na\t1\t2\nb\t3.0\t4e0\n\n",
        b"2 2\ra 1 2\rb 3 4\r",
        b"2 2\n a   1  2\n b  3  4\n",
    ],
    ids=["windows", "tabs", "CR", "padded"],
)
def test_text_as_people_save_it(data):
    Path("words").write_bytes(data)
    vectors = vsm.Vectors.read("words")
    assert (vectors.labels, vectors.values.tolist()) == (["a", "b"], [[1, 2], [3, 4]])


@pytest.mark.parametrize(
    ("data", "format", "message"),
    [
        (b"a 1 2\n", "word2vec", "its format is glove"),
        (b"1 2\na 1 2\n", "glove", "may be word2vec"),
        (b"1 2\na 1.0000 2.0000\n", "word2vec-binary", "as text"),
        (b"2 2\na 1 2\nb 3\n", "word2vec", "line 3"),
        (b"2 1\na 1 2\nb 3 4\n", "word2vec", "every line has more"),
        (b"a 1.5 2\nb 0.5 3 4\nc 5 6\n", "glove", "line 2"),
        (b"1 2\na 1,5 2\n", "word2vec", "decimal points"),
        (b"1 2\na 1 nan\n", "word2vec", "not finite"),
        (b"1000000000 300\na" + b" 1" * 300, "word2vec", "1,000,000,000 words, but has 1"),
        (b"1000000000 1000000000\na \0\0\0\0", "word2vec-binary", "but has 0"),
        (b"", "glove", "no vectors"),
    ],
)
def test_a_bad_file_says_what_is_wrong(data, format, message):
    Path("words").write_bytes(data)
    with pytest.raises(ValueError, match=message):
        vsm.Vectors.read("words", format)


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz"])
def test_an_export_is_compressed_as_its_name_says(suffix):
    vsm.Vectors(VALUES, WORDS).export(f"words{suffix}")
    assert_array_equal(KeyedVectors.load_word2vec_format(f"words{suffix}").vectors, VALUES)
    assert vsm.Vectors.read(f"words{suffix}").labels == WORDS


def test_binary_vectors_read_as_text_name_their_format():
    vsm.Vectors(VALUES, WORDS).export("words", "word2vec-binary")
    with pytest.raises(ValueError, match="word2vec-binary"):
        vsm.Vectors.read("words")


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # gensim's, on GloVe
@pytest.mark.parametrize("limit", [0, 1, 4, 6, 99])
@pytest.mark.parametrize("format", FORMATS)
def test_limit_agrees_with_gensim(format, limit):
    vsm.Vectors(VALUES, WORDS).export("words", format)
    options = {"binary": format == "word2vec-binary", "no_header": format == "glove"}
    # gensim takes 0 to mean all words, except in a file without a header, where it fails.
    options["limit"] = (limit or None) if format == "glove" else limit
    theirs = KeyedVectors.load_word2vec_format("words", **options)
    ours = vsm.Vectors.read("words", format, limit=limit)
    assert ours.labels == theirs.index_to_key
    assert_array_equal(ours.values, theirs.vectors)


@pytest.mark.parametrize("format", FORMATS)
def test_entries_past_the_limit_are_not_parsed(format):
    vsm.Vectors(VALUES, WORDS).export("words", format)
    Path("words").write_bytes(Path("words").read_bytes()[:-18])
    assert vsm.Vectors.read("words", format, limit=5).labels == WORDS[:5]
    with pytest.raises(ValueError, match=r"line|but has 5"):
        vsm.Vectors.read("words", format)

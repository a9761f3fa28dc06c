import copy
import io
import json
import os
import pickle
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import stored_objects

import vsm
from vsm._support import arrays as _arrays
from vsm.text import libraries

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
OBJECTS = stored_objects.build()
del OBJECTS["function-corpus"]  # its tokenizer is a function, which a file cannot hold


def contents(value):
    """Return everything public about an object, as plain data."""
    if scipy.sparse.issparse(value):
        return value.format, contents(value.toarray())
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.tolist()
    if isinstance(value, Sequence) and not isinstance(value, str):
        return list(value), contents(getattr(value, "counts", None))
    if isinstance(value, vsm.Tokenizer):  # An older file has older word rules.
        return repr(value)
    if not hasattr(value, "save"):
        return value
    if isinstance(value, vsm.Index):
        hits = [(name, round(score, 5)) for name, score in value.search("cats sat", 9)]
        texts = list(map(value.text, value.names)) if value.ranking == "bm25" else None
        return value.names, contents(value.tokenizer), value.ranking, hits, texts
    names = [name for name, part in vars(type(value)).items() if isinstance(part, property)]
    return {
        name: contents(getattr(value, name)) for name in names if name != "T" and name[0] != "_"
    }


def rewritten(stored, change):
    """Save an object with its members changed, and the checksums made right again."""
    stored.save("good.vsm")
    with zipfile.ZipFile("good.vsm") as good, zipfile.ZipFile("bad.vsm", "w") as bad:
        manifest = json.loads(good.read("manifest.json"))
        arrays = {n[:-4]: np.load(good.open(n)) for n in good.namelist() if n.endswith(".npy")}
        change(manifest, arrays)
        for name, array in arrays.items():
            data = io.BytesIO()
            np.save(data, array)
            bad.writestr(f"{name}.npy", data.getvalue())
        bad.writestr("manifest.json", json.dumps(manifest))
    return "bad.vsm"


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("name", OBJECTS)
def test_what_is_saved_comes_back(name, mmap):
    OBJECTS[name].save("a.vsm")
    assert contents(vsm.load("a.vsm", mmap=mmap)) == contents(OBJECTS[name])
    assert contents(pickle.loads(pickle.dumps(vsm.load("a.vsm", mmap=mmap)))) == contents(
        OBJECTS[name]
    )
    vsm.load("a.vsm", mmap=mmap).save("b.vsm")
    assert Path("a.vsm").read_bytes() == Path("b.vsm").read_bytes()


@pytest.mark.parametrize(
    "version", sorted(int(f.name[1:]) for f in stored_objects.FIXTURES.iterdir())
)
@pytest.mark.parametrize("name", OBJECTS)
@pytest.mark.filterwarnings(stored_objects.OTHER_LIBRARIES)
def test_files_of_every_format_version_open_whole(name, version):
    loaded = vsm.load(stored_objects.FIXTURES / f"v{version}" / f"{name}.vsm")
    expected = contents(OBJECTS[name])
    if name == "bm25":
        # NumPy's log1p rounds differently from one version to the next, so weights computed now
        # may differ in their last bit from the saved ones. NumPy reads those from the file.
        with np.load(stored_objects.FIXTURES / f"v{version}" / "bm25.vsm") as file:
            parts = tuple(file[f"values.{part}"] for part in ("data", "indices", "indptr"))
        saved = vsm.Matrix(scipy.sparse.csr_array(parts, loaded.shape))
        np.testing.assert_array_max_ulp(saved.values.data, OBJECTS[name].values.data, 2)
        numbers = "values", "row_totals", "column_totals", "total"
        expected |= {part: contents(getattr(saved, part)) for part in numbers}
    found = contents(loaded)
    if "settings" in expected:  # They hold the versions of the word rules and of the libraries.
        for each in (found, expected):
            each["settings"] = libraries.without_versions(each["settings"])
    assert found == expected


def test_numpy_reads_the_file():
    OBJECTS["corpus"].save("a.vsm")
    with np.load("a.vsm") as members:
        assert members["ids"].tolist() == OBJECTS["corpus"].ids.tolist()


def test_a_mapped_load_is_aligned_and_copies_nothing():
    OBJECTS["word-word"].save("a.vsm")
    values = vsm.load("a.vsm", mmap=True).values
    for part in (values.data, values.indices, values.indptr):
        assert part.ctypes.data % 64 == 0
        assert _arrays.is_mapped(part)
    assert not _arrays.is_mapped(vsm.load("a.vsm").values.data)


def test_a_function_must_be_given_again():
    vsm.Corpus.from_texts(["a b"], tokenizer=str.split).save("a.vsm")
    with pytest.raises(ValueError, match=r"str\.split.*tokenizer="):
        vsm.load("a.vsm").encode(["b"])
    assert vsm.load("a.vsm", tokenizer=str.split).encode(["b"]).ids.tolist() == [1]


def test_a_failed_save_leaves_the_old_file_and_nothing_else(monkeypatch):
    OBJECTS["corpus"].save("a.vsm")

    def fail(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space left on device: 'a\.vsm'"):
        OBJECTS["svd"].save("a.vsm")
    assert os.listdir() == ["a.vsm"]
    assert contents(vsm.load("a.vsm")) == contents(OBJECTS["corpus"])


def test_no_truncation_or_flipped_bit_goes_unnoticed():
    OBJECTS["sparse-vectors"].save("good.vsm")
    good, expected = Path("good.vsm").read_bytes(), contents(OBJECTS["sparse-vectors"])
    for place in range(0, len(good), 5):
        Path("bad.vsm").write_bytes(good[:place])
        with pytest.raises(ValueError, match=r"bad\.vsm is (truncated|not a vsm)"):
            vsm.load("bad.vsm")
        Path("bad.vsm").write_bytes(good[:place] + bytes([good[place] ^ 4]) + good[place + 1 :])
        try:
            found = contents(vsm.load("bad.vsm"))  # padding and dates carry no meaning
        except ValueError as error:
            found = expected if str(error).startswith("bad.vsm") else error
        assert found == expected


def test_a_mapped_array_is_checked_too():
    matrix = vsm.Matrix([[0x1122334455]], ["a"], ["b"])
    matrix.save("a.vsm")
    Path("a.vsm").write_bytes(Path("a.vsm").read_bytes().replace(b"\x55\x44\x33", b"\x55\x44\x34"))
    with pytest.raises(ValueError, match="altered"):
        vsm.load("a.vsm", mmap=True)


@pytest.mark.parametrize(
    ("name", "member", "place", "value"),
    [
        ("corpus", "ids", 0, 99),
        ("corpus", "offsets", 1, 99),
        ("corpus", "vocabulary.bounds", 1, 10**9),
        ("corpus", "vocabulary.text", 0, 0xFF),
        ("word-word", "values.indices", 0, -1),
        ("word-word", "values.indices", 1, 0),
        ("word-word", "values.indptr", 1, 99),
        ("word-word", "values.data", 0, np.nan),
        ("dense-vectors", "values", 0, np.inf),
        ("statistics", "df", 0, 99),
    ],
)
def test_an_index_out_of_bounds_never_reaches_a_kernel(name, member, place, value):
    path = rewritten(OBJECTS[name], lambda manifest, arrays: arrays[member].put(place, value))
    with pytest.raises(ValueError, match=r"bad\.vsm is damaged"):
        vsm.load(path)
    with pytest.raises(ValueError, match=r"bad\.vsm is damaged"):
        contents(vsm.load(path, mmap=True))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, arrays: manifest.update(version=99), "newer vsm"),
        (lambda manifest, arrays: manifest.update(kind="tensor"), "newer vsm"),
        (lambda manifest, arrays: manifest.update(format="other"), "not a vsm file"),
        (
            lambda manifest, arrays: manifest["fields"]["tokenizer"].update(rules=99),
            "vsm has tok.*newer.*upgrade",
        ),
        (lambda manifest, arrays: arrays.pop("ids"), "lacks 'ids'"),
        (lambda manifest, arrays: arrays.update(ids=np.array([{}])), "does not match its header"),
        (lambda manifest, arrays: arrays.update(ids=arrays["ids"] * 1.0), "wrong type"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(change, message):
    with pytest.raises(ValueError, match=message):
        vsm.load(rewritten(OBJECTS["corpus"], change))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("corpus", lambda fields, arrays: arrays.pop("ids")),
        ("corpus", lambda fields, arrays: fields["names"].update(size=9)),
        ("corpus", lambda fields, arrays: fields["names"].update(type="other")),
        ("word-word", lambda fields, arrays: fields["values"].update(shape=[7, 9])),
        ("word-word", lambda fields, arrays: fields["settings"].update(direction="up")),
        ("svd", lambda fields, arrays: arrays.update(s=arrays["s"][:1])),
        ("sparse-vectors", lambda fields, arrays: fields["values"].update(layout="csc")),
        ("index", lambda fields, arrays: arrays.pop("segment.0.texts.bounds")),
    ],
)
def test_a_mapped_load_checks_the_manifest_and_the_sizes_at_once(name, change):
    path = rewritten(OBJECTS[name], lambda manifest, arrays: change(manifest["fields"], arrays))
    with pytest.raises(ValueError, match=r"bad\.vsm is damaged"):
        vsm.load(path, mmap=True)


def test_indices_and_indptr_must_share_one_type():
    def widen(manifest, arrays):
        arrays["values.indptr"] = arrays["values.indptr"].astype(np.int64)

    with pytest.raises(ValueError, match="indptr has the wrong type"):
        vsm.load(rewritten(OBJECTS["word-word"], widen))


def test_a_recorded_tokenizer_is_not_replaced():
    OBJECTS["index"].save("a.vsm")
    with pytest.raises(ValueError, match=r"a\.vsm was read with Tokenizer\(stop_words"):
        vsm.load("a.vsm", tokenizer=str.split)


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_copies_are_read_only_too(copied):
    corpus, matrix, svd = (copied(OBJECTS[name]) for name in ("corpus", "word-word", "svd"))
    arrays = corpus.ids, corpus.vocabulary.counts, matrix.values.data, matrix.values.indices, svd.u
    assert not any(array.flags.writeable for array in arrays)

"""A saved index is read only where it is used, and is trusted only as far as it was checked."""

import pickle
import zipfile
import zlib
from itertools import accumulate
from pathlib import Path

import pytest
from support import zipf_documents
from test_storage import rewritten

import vsm
from vsm._support import archive

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

TEXTS = ["b c " + "a " * 300, "a d", "", "c d e"]


def fletcher(data):
    numbers = [int.from_bytes(data[i : i + 4], "little") for i in range(0, len(data), 4)]
    return sum(numbers), sum(accumulate(numbers))


def small(names, ranking="bm25"):
    about = {"year": [1, 2, 3, 4]}
    return vsm.Index.build(TEXTS, names=names, ranking=ranking, store_text=True, metadata=about)


def uses(index, name):
    """Return each way to use an index. The first ones read only parts of the file."""
    return [
        *(lambda word=word: index.search(word) for word in ["a", "b", "c", "d", "e", "aa", "z"]),
        lambda: index.text(name),
        lambda: index.search("a", where={"year": 2}),
        lambda: index.similar(name),
        lambda: (index.remove([name]), index.search("c d"), list(index.names)),
    ]


@pytest.mark.parametrize("names", [["w", "x", "y", "z"], [9, 7, 8, 6]])
def test_a_changed_byte_gives_an_error_or_the_right_answer(names, monkeypatch):
    monkeypatch.setattr(archive, "PAGE", 8)
    small(names).save("good.vsm")
    expected, good = [use() for use in uses(small(names), names[1])], Path("good.vsm").read_bytes()
    with zipfile.ZipFile("good.vsm") as file:
        members = [file.read(name) for name in file.namelist() if name.endswith(".npy")]
    places = [good.index(data) + i for data in members for i in range(128, len(data), 13)]
    n_answered = 0
    for place in places:
        bad = f"bad-{place}.vsm"  # The last one may still be mapped, so it must not be overwritten.
        Path(bad).write_bytes(good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :])
        with pytest.raises(ValueError, match=f"{bad} is damaged"):
            vsm.load(bad)
        try:
            for use, answer in zip(uses(vsm.load(bad, mmap=True), names[1]), expected, strict=True):
                assert use() == answer
                n_answered += 1
        except ValueError as error:
            assert str(error).startswith(f"{bad} is damaged")  # noqa: PT017
    assert n_answered > len(places)


@pytest.mark.parametrize(
    ("member", "place", "value"),
    [
        ("entries", 0, 2**32 - 1),
        ("entries", 1, 4 << 8 | 1),
        ("entries", 1, 1),
        ("entries", 2, 0),
        ("starts", 1, 2**62),
        ("starts", 1, -1),
        ("starts", 1, 0),
        ("words.bounds", 1, 2**62),
        ("words.bounds", 2, -5),
        ("large", 0, 99),
        ("large", 1, -1),
        ("names.bounds", 1, 99),
        ("names.text", 0, 0xFF),
        ("texts.bounds", 1, -1),
        ("words.text", 0, ord("z")),
        ("lengths", 0, 0),
    ],
)
@pytest.mark.parametrize("mmap", [False, True])
def test_wrong_numbers_under_right_checksums_never_reach_a_kernel(member, place, value, mmap):
    def change(manifest, arrays):
        array = arrays[f"segment.0.{member}"]
        array.put(place, value)
        if member != "large":
            arrays[f"segment.0.{member}.checksums"][:] = fletcher(array.tobytes())

    path = rewritten(small(list("wxyz")), change)
    with pytest.raises(ValueError, match=r"bad\.vsm is damaged: (?!.*checksum)"):
        [use() for use in uses(vsm.load(path, mmap=mmap), "x")]


@pytest.mark.parametrize(
    ("member", "place", "value"),
    [
        ("ids", 0, 5),
        ("ids", 0, 2**31 - 1),
        ("offsets", 0, 1),
        ("offsets", 1, -1),
        ("offsets", 4, 999),
    ],
)
@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("right_checksum", [False, True])
def test_damaged_sequences_are_refused(member, place, value, mmap, right_checksum):
    def change(manifest, arrays):
        array = arrays[f"segment.0.sequences.{member}"]
        array.put(place, value)
        if right_checksum:
            arrays[f"segment.0.sequences.{member}.checksums"][:] = fletcher(array.tobytes())

    path = rewritten(small(list("wxyz"), "best"), change)
    with pytest.raises(ValueError, match=r"bad\.vsm is damaged: .*sequence"):
        [use() for use in uses(vsm.load(path, mmap=mmap), "x")]


def test_a_mapped_search_checks_a_small_part_of_the_file(monkeypatch):
    texts = [" ".join(map(str, words)) for words in zipf_documents(20_000, 60, 50_000)]
    index = vsm.Index.build([*texts, "rare"], names=list(map(str, range(20_001))), store_text=True)
    index.save("index.vsm")
    read = []
    for module, name in ((archive.checksums, "of_pages"), (zlib, "crc32")):
        own = getattr(module, name)
        monkeypatch.setattr(module, name, lambda x, y, own=own: read.append(x.nbytes) or own(x, y))
    assert vsm.load("index.vsm", mmap=True).search("rare 777") == index.search("rare 777")
    assert 0 < sum(read) < Path("index.vsm").stat().st_size / 10


@pytest.mark.parametrize("ranking", ["bm25", "best"])
def test_a_file_has_no_trace_of_earlier_changes(ranking):
    options = {"ranking": ranking, "store_text": True}
    changed = vsm.Index.build(["secret", "plum"], names=["s", "p"], **options)
    changed.add(["cherry pie"], ["c"])
    changed.remove(["s"])
    changed.save("changed.vsm")
    vsm.Index.build(["plum", "cherry pie"], names=["p", "c"], **options).save("new.vsm")
    assert Path("changed.vsm").read_bytes() == Path("new.vsm").read_bytes()


@pytest.mark.parametrize("mmap", [False, True])
def test_saving_over_another_writers_change_is_refused(mmap):
    built = vsm.Index.build(["cherry pie"], names=["pie"])
    built.save("index.vsm")
    first, second = (vsm.load("index.vsm", mmap=mmap) for _ in range(2))
    for name in ("fox", "jay"):
        first.add([name], [name])
        first.save("index.vsm")
    second.add(["owl"], ["owl"])
    for late in (second, built):
        late.save("copy.vsm")
        with pytest.raises(ValueError, match=r"another program has changed .*index\.vsm"):
            late.save("./index.vsm")
    assert list(vsm.load("index.vsm").names) == ["pie", "fox", "jay"]


@pytest.mark.parametrize("ranking", ["bm25", "tfidf", "lsa", "hybrid", "best"])
@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("change", ["remove", "replace", "remove all", "leave only a new one"])
@pytest.mark.parametrize("reopened", [False, True])
def test_nothing_of_a_removed_document_is_stored(ranking, refit, change, reopened):
    texts = ["zqxword zqxword pie", *(f"pie w{i % 7} w{i % 5}" for i in range(20))]
    names = ["old" if change == "replace" else "zqxname", *(f"d{i}" for i in range(20))]
    metadata = {"author": ["zqxauthor", *"a" * 20], "code": [0x78717A78717A, *range(20)]}
    index = vsm.Index.build(texts, names=names, metadata=metadata, ranking=ranking, store_text=True)
    if reopened:
        index.save("index.vsm")
        index = vsm.load("index.vsm", mmap=True)
    assert index.search("zqxword")
    if change == "replace":
        about = {"author": ["b"], "code": [1]}
        index.add(["plum pie"], ["old"], metadata=about, replace=True, refit=refit)
    else:
        if change != "remove all":
            index.add(["plum jam"], ["new"], refit=refit)
        index.remove(names[:1] if change == "remove" else names, refit=refit)
    hits = index.search("zqxword w1 pie")
    assert hits == index.search("w1 pie")
    index.save("index.vsm")
    with open("index.vsm", "rb") as file:
        contents = file.read() + pickle.dumps(index)
    assert b"zqx" not in contents
    assert "zqx".encode("utf-32-le") not in contents  # as fragments are kept
    for stored in (vsm.load("index.vsm"), pickle.loads(pickle.dumps(index))):
        assert stored.search("zqxword w1 pie") == hits


@pytest.mark.parametrize("name_of", [int, "doc {}".format, lambda i: -i])
def test_hits_keep_their_names_when_so_many_are_asked_for_that_all_are_read(name_of):
    names = list(map(name_of, range(500)))
    vsm.Index.build(["pie"] * 500, names=names).save("index.vsm")
    index = vsm.load("index.vsm", mmap=True)
    for k in (5, 400, 5):
        assert [name for name, _ in index.search("pie", k)] == names[:k]

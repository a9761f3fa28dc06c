"""What a released vsm saved or pickled still opens, and answers as it did in that release."""

import io
import json
import pickle
import sys

import pytest
from stored_objects import FIXTURES, OTHER_LIBRARIES, answers, build_since_format_2

import vsm
import vsm.sklearn
from vsm.search.best import Mixture

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning", OTHER_LIBRARIES
)


def each(pattern):
    return pytest.mark.parametrize(
        "path", sorted(FIXTURES.glob(pattern)), ids=lambda path: str(path.relative_to(FIXTURES))
    )


def recorded(folder, path):
    """Return the release's answers.

    The ranking "best" improves, so its hits are today's, but without the order of the words.
    """
    expected = json.loads((folder / "answers.json").read_text())[path.stem]
    if path.stem == "best-index":
        index = build_since_format_2()[path.stem]
        index._snapshot.ranking.recipe = Mixture(placement=0)
        _, expected[1], _ = answers(index)
    return expected


@pytest.mark.parametrize("mmap", [False, True])
@each("*/*.vsm")
def test_saved_files_answer_as_before(path, mmap):
    assert answers(vsm.load(path, mmap=mmap)) == recorded(path.parent, path)


@each("*/pickles/*.pickle")
def test_pickles_answer_as_before_and_can_be_pickled_again(path):
    loaded = pickle.loads(path.read_bytes())
    assert answers(loaded) == recorded(path.parent.parent, path)
    assert answers(pickle.loads(pickle.dumps(loaded))) == recorded(path.parent.parent, path)


def test_an_old_pickle_of_an_index_still_takes_changes():
    index = pickle.loads((FIXTURES / "v1/pickles/changed-index.pickle").read_bytes())
    index.add(["a new zebra"])
    assert [name for name, _ in index.search("zebra")] == [6]


@pytest.mark.parametrize("mmap", [False, True])
def test_new_documents_gain_nothing_by_their_order_over_those_stored_without_it(mmap, tune):
    tune(SMALL_SEGMENT=0)
    index = vsm.load(FIXTURES / "v2/best-index.vsm", mmap=mmap)
    index.add(["zebra x", "x zebra"], ["first", "last"])
    assert len(index._snapshot.documents.parts) == 2  # until the pickle merges them
    for each in (index, pickle.loads(pickle.dumps(index))):
        (_, first), (_, last) = each.search("zebra")
        assert first == last


def test_a_missing_function_survives_an_old_pickle():
    corpus = pickle.loads((FIXTURES / "v1/absent-function.pickle").read_bytes())
    with pytest.raises(ValueError, match=r"str\.split.*tokenizer="):
        corpus.encode(["pie"])


@each("*/pickles/*.pickle")
def test_a_new_pickle_names_only_the_loader_and_public_estimators(path):
    names = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Noting(io.BytesIO(pickle.dumps(pickle.loads(path.read_bytes())))).load()
    ours = {name for name in names if name.startswith("vsm")}
    assert ours
    assert ours <= {"vsm._unpickle", *(f"vsm.sklearn.{name}" for name in vsm.sklearn.__all__)}


@pytest.mark.parametrize("path", ["vsm.matrix", "vsm.search._segment", "vsm.text.corpus"])
def test_an_old_name_is_found_once_its_module_is_gone(path, monkeypatch):
    monkeypatch.delitem(sys.modules, path)
    vsm._legacy.register(vsm.storage._KIND_OF)
    for name in "v1/pickles/slice", "v2/pickles/index", "v2/pickles/corpus":
        stored = FIXTURES / f"{name}.pickle"
        assert answers(pickle.loads(stored.read_bytes())) == recorded(stored.parents[1], stored)


class Shouting(vsm.Tokenizer):
    def __call__(self, text):
        return [word + self.mark for word in super().__call__(text)]


def test_a_subclass_keeps_its_class_and_its_attributes():
    tokenizer = Shouting(stop_words=["a"])
    tokenizer.mark = "!"
    corpus = vsm.Corpus.from_texts(["a pie"], tokenizer=tokenizer)
    assert pickle.loads(pickle.dumps(corpus)).tokenizer("A plum") == ["plum!"]


def test_a_pickle_keeps_a_stemming_function():
    index = vsm.Index.build(["plum", "pie"], tokenizer=vsm.Tokenizer(stemmer=str.upper))
    again = pickle.loads(pickle.dumps(index))
    assert again.tokenizer("pie") == ["PIE"]
    assert [name for name, _ in again.search("pie")] == [1]


def test_an_old_tokenizer_differs_from_a_new_one_but_its_options_may_be_passed_again():
    new = vsm.Tokenizer(stop_words=["the", "a"])
    corpus = vsm.load(FIXTURES / "v1/corpus.vsm", tokenizer=new)
    assert corpus.tokenizer != new
    assert vsm.Index.build(corpus, tokenizer=new).tokenizer == corpus.tokenizer
    assert len(vsm.embed(corpus, 2, min_count=1, tokenizer=new))

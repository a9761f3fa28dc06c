"""What a released vsm saved or pickled still opens, and answers as it did in that release."""

import importlib
import json
import pickle

import pytest
from stored_objects import FIXTURES, OTHER_LIBRARIES, answers

import vsm
import vsm.sklearn

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning", OTHER_LIBRARIES
)


def each(pattern):
    return pytest.mark.parametrize(
        "path", sorted(FIXTURES.glob(pattern)), ids=lambda path: str(path.relative_to(FIXTURES))
    )


def recorded(folder, path):
    return json.loads((folder / "answers.json").read_text())[path.stem]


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


def test_a_missing_function_survives_an_old_pickle():
    corpus = pickle.loads((FIXTURES / "v1/absent-function.pickle").read_bytes())
    with pytest.raises(ValueError, match=r"str\.split.*tokenizer="):
        corpus.encode(["pie"])


@pytest.mark.parametrize(
    ("module", "names"),
    {
        "counting": "term_document word_word",
        "decomposition": "SVD svd",
        "embedding": "embed",
        "matrix": "Matrix",
        "search": "Index",
        "similarity": "Neighbours cosine nearest",
        "statistics": "Statistics",
        "storage": "load",
        "text.corpus": "Corpus",
        "text.tokenizer": "Tokenizer",
        "text.vocabulary": "Vocabulary",
        "vectors": "Vectors",
        "weighting": "bm25 pmi ppmi tfidf",
    }.items(),
)
def test_public_names_stay_in_the_modules_that_first_held_them(module, names):
    imported, reached = importlib.import_module(f"vsm.{module}"), vsm
    for part in module.split("."):
        reached = getattr(reached, part)
    assert reached is imported
    assert all(getattr(imported, name) is getattr(vsm, name) for name in names.split())

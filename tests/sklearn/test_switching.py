import copy
import importlib.util
import os
import pickle
import subprocess
import sys
from multiprocessing import get_all_start_methods
from types import SimpleNamespace

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition, linear_model
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.feature_extraction import text
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.utils.estimator_checks import check_estimator

import vsm.sklearn as ours
from vsm.sklearn.__main__ import main

TEXTS = ["cherry pie and cream", "plum pie", "big data", "data and more data"] * 3
LABELS = [0, 0, 1, 1] * 3
HOMES = dict.fromkeys(
    ["CountVectorizer", "HashingVectorizer", "TfidfTransformer", "TfidfVectorizer"], text
) | {"TruncatedSVD": decomposition}
ORIGINALS = {name: getattr(home, name) for name, home in HOMES.items()}


@pytest.fixture
def patched():
    ours.patch()
    yield
    ours.unpatch()


@pytest.mark.parametrize("name", HOMES)
def test_the_patch_swaps_a_class_and_is_undone(name):
    earlier, our_class = ORIGINALS[name](), getattr(ours, name)
    assert not isinstance(earlier, our_class)
    ours.patch()
    ours.patch()
    try:
        assert getattr(HOMES[name], name) is our_class
        subclass = type("Custom", (our_class,), {})
        assert isinstance(earlier, our_class)
        assert not isinstance(earlier, subclass)
        assert isinstance(subclass(), ORIGINALS[name])
        assert type(clone(subclass())) is subclass
    finally:
        ours.unpatch()
    assert getattr(HOMES[name], name) is ORIGINALS[name]
    assert not isinstance(earlier, our_class)


def test_an_estimator_from_before_the_patch_still_works():
    earlier = text.TfidfVectorizer()
    expected, saved = earlier.fit_transform(TEXTS).toarray(), pickle.dumps(earlier)
    ours.patch()
    try:
        copies = [copy.copy(earlier), copy.deepcopy(earlier), clone(earlier).fit(TEXTS)]
        assert {type(each) for each in copies} == {ORIGINALS["TfidfVectorizer"]}
        saved_since = pickle.dumps(earlier)
        loaded = [pickle.loads(saved), pickle.loads(saved_since)]
        assert {type(each) for each in loaded} == {ours.TfidfVectorizer}
    finally:
        ours.unpatch()
    assert type(pickle.loads(saved_since)) is text.TfidfVectorizer
    for each in [*copies, *loaded, pickle.loads(saved_since)]:
        assert_allclose(each.transform(TEXTS).toarray(), expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", HOMES)
def test_estimator_checks_pass_under_the_patch(patched, name):
    estimator = getattr(HOMES[name], name)(
        **({"n_components": 1} if name == "TruncatedSVD" else {})
    )
    check_estimator(estimator)


# Importing scikit-learn takes seconds, so one script does all that needs a new process.
SCRIPT = """
import atexit, multiprocessing, os, pickle, sys, traceback

if __name__ == "__main__":
    print(__file__, sys.argv, sys.path[0], __spec__, __package__)
    if "ONLY_THE_FIRST_LINE" in os.environ:
        sys.exit()

from joblib.externals import loky
from sklearn.feature_extraction.text import CountVectorizer
import beside

class Mine(CountVectorizer):
    pass

def work(queue, method):
    queue.put((method, CountVectorizer.__module__))

if __name__ == "__main__":
    atexit.register(lambda: print(pickle.loads(pickle.dumps(work)) is work))
    folder = os.getcwd()
    os.chdir("..")
    queue, workers = multiprocessing.get_context("spawn").SimpleQueue(), []
    for method in {"spawn", "forkserver"} & set(multiprocessing.get_all_start_methods()):
        context = multiprocessing.get_context(method)
        workers.append(context.Process(target=work, args=(queue, method)))
        workers[-1].start()
    in_joblib = loky.get_reusable_executor(1).submit(beside.made_in_a_worker)

    found = {"mine": pickle.loads(pickle.dumps(Mine().fit(["aa"]))).vocabulary_}
    for name, source in beside.PROGRAMS.items():
        try:
            exec(source, names := {})
            found[name] = names["result"]
        except Exception:  # The test of this program is skipped, or fails with this text.
            found[name] = traceback.format_exc()

    found["modules"] = {"script": CountVectorizer.__module__, "joblib": in_joblib.result()}
    for worker in workers:
        worker.join()
    while not queue.empty():
        found["modules"].update([queue.get()])
    with open(os.path.join(folder, "found.pickle"), "wb") as file:
        pickle.dump(found, file)
    sys.exit(3)
"""
BESIDE = """
from sklearn.feature_extraction.text import CountVectorizer

def made_in_a_worker():
    return CountVectorizer.__module__
"""


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    """Runs the script under `python -m vsm.sklearn`, and its first line under plain Python."""
    folder = tmp_path_factory.mktemp("script")
    programs = {"exporting": EXPORTING, "libraries": LIBRARIES}
    (folder / "script.py").write_text(SCRIPT)
    (folder / "beside.py").write_text(f"{BESIDE}\nPROGRAMS = {programs!a}")

    def python(*options, **variables):
        command, env = [sys.executable, *options, "script.py", "-h", "x"], os.environ | variables
        return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)

    plain, patched = python(ONLY_THE_FIRST_LINE="1"), python("-m", "vsm.sklearn")
    assert (folder / "found.pickle").exists(), patched.stderr
    found = pickle.loads((folder / "found.pickle").read_bytes())
    return SimpleNamespace(plain=plain, patched=patched, **found)


def test_a_script_runs_as_under_python(script):
    assert "['script.py', '-h', 'x']" in script.plain.stdout
    assert script.patched.stdout == script.plain.stdout + "True\n", script.patched.stderr
    assert script.patched.returncode == 3
    assert script.mine == {"aa": 0}


def test_a_script_and_its_workers_run_patched(script):
    places = {"script", "joblib"} | {"spawn", "forkserver"} & set(get_all_start_methods())
    assert script.modules == dict.fromkeys(places, ours.CountVectorizer.__module__)


@pytest.mark.parametrize(
    "name", [*HOMES, "Bm25Transformer", "PpmiTransformer", "EmbeddingVectorizer"]
)
def test_a_pickle_from_another_scikit_learn_gives_its_warning(name, monkeypatch):
    estimator = getattr(ours, name)()
    assert vars(pickle.loads(pickle.dumps(estimator))) == vars(estimator)
    with monkeypatch.context() as patching:
        patching.setattr(sklearn, "__version__", "1.0.2")
        saved = pickle.dumps(estimator)
    with pytest.warns(InconsistentVersionWarning, match=f"{name} from version 1.0.2"):
        pickle.loads(saved)


def test_a_missing_script_is_named(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["vsm.sklearn", "absent.py"])
    with pytest.raises(SystemExit, match="2"):
        main()
    assert "'absent.py'" in capsys.readouterr().err


def test_a_converted_model_is_served_without_vsm(patched, every_size):
    features = make_union(
        ours.TfidfVectorizer(ngram_range=(1, 2)),
        make_pipeline(ours.HashingVectorizer(n_features=64), ours.TfidfTransformer()),
        ours.CountVectorizer(analyzer="char"),
    )
    pipeline = make_pipeline(features, ours.TruncatedSVD(3), LogisticRegression())
    model = GridSearchCV(pipeline, {"truncatedsvd__n_components": [3]}, cv=2).fit(TEXTS, LABELS)
    saved = pickle.dumps(ours.to_sklearn(model))
    assert b"vsm" not in saved
    assert b"vsm" in pickle.dumps(model)
    ours.unpatch()
    assert_allclose(pickle.loads(saved).predict_proba(TEXTS), model.predict_proba(TEXTS))


@pytest.mark.parametrize("kind", [ours.Bm25Transformer, type("Mine", (ours.CountVectorizer,), {})])
def test_a_class_that_scikit_learn_lacks_is_not_converted(kind):
    with pytest.raises(TypeError, match=f"{kind.__name__} needs vsm"):
        ours.to_sklearn(make_pipeline(kind()))


EXPORTING = """
import numpy, onnxruntime, vsm.sklearn
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

texts = ["cherry pie and cream", "plum pie", "big data", "data and more data"]
model = make_pipeline(TfidfVectorizer(), TruncatedSVD(2)).fit(texts)
models = model, vsm.sklearn.to_sklearn(model)
import skl2onnx
for each in models:
    types = [("text", skl2onnx.common.data_types.StringTensorType([None]))]
    options = {"tfidfvectorizer": {"locale": "C"}}
    graph = skl2onnx.to_onnx(each, initial_types=types, options=options)
    (rows,) = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"text": texts})
    numpy.testing.assert_allclose(rows, model.transform(texts), atol=1e-5)
result = "exported"
"""


def result_of(program):
    exec(program, names := {})
    return names["result"]


@pytest.fixture
def skl2onnx():
    # skl2onnx 1.20 imports this class, which scikit-learn 1.10 has removed.
    has_class = hasattr(linear_model, "PassiveAggressiveClassifier")
    excused = ModuleNotFoundError if has_class else ImportError
    pytest.importorskip("onnxruntime")
    return pytest.importorskip("skl2onnx", exc_type=excused)


@pytest.mark.filterwarnings("ignore")
def test_skl2onnx_exports_if_imported_before_the_patch(skl2onnx, patched):
    assert result_of(EXPORTING) == "exported"


@pytest.mark.filterwarnings("ignore")
def test_skl2onnx_exports_if_imported_after_the_patch(skl2onnx, script):
    assert script.exporting == "exported"


@pytest.mark.filterwarnings("ignore")
def test_skl2onnx_exports_a_converted_pipeline(skl2onnx, tune):
    import onnxruntime

    tune(FEW_CHARACTERS=0)
    model = make_pipeline(ours.TfidfVectorizer(), ours.TruncatedSVD(2), LogisticRegression())
    model.fit(TEXTS, LABELS)
    graph = skl2onnx.to_onnx(
        ours.to_sklearn(model),
        initial_types=[("text", skl2onnx.common.data_types.StringTensorType([None]))],
        options={"logisticregression": {"zipmap": False}, "tfidfvectorizer": {"locale": "C"}},
    )
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    labels, probabilities = session.run(None, {"text": np.array(TEXTS)})
    assert_array_equal(labels, LABELS)
    assert_allclose(probabilities, model.predict_proba(TEXTS), rtol=1e-4)


LIBRARIES = """
import random, sys
import pandas, skrub, tfidf_matcher

random = random.Random(0)
syllables = "ba Ko mi ré tu san el or".split()
names = [" ".join("".join(random.choices(syllables, k=3)) for _ in "ab") for _ in range(400)]
matches = tfidf_matcher.matcher(names[:200], names[200:], k_matches=1)["Lookup 1 Confidence"]
column = pandas.Series(names, name="name")
topics = skrub.GapEncoder(3, max_iter=1, random_state=0)
hashed = skrub.GapEncoder(3, max_iter=1, hashing=True, random_state=0)
results = [matches, *(e.fit_transform(column) for e in (topics, hashed))]
used = [sys.modules["tfidf_matcher.matcher"].TfidfVectorizer()]
used += [topics.ngrams_count_, hashed.ngrams_count_]
result = {type(each).__module__.split(".")[0] for each in used}, [r.to_numpy() for r in results]
"""


@pytest.mark.filterwarnings("ignore")
def test_skrub_and_tfidf_matcher_give_the_same_results_unedited(script):
    for name in ("skrub", "tfidf_matcher"):
        if not importlib.util.find_spec(name):
            pytest.skip(f"{name} is not installed")
    assert not isinstance(script.libraries, str), script.libraries
    (packages, results), (plain_packages, plain_results) = script.libraries, result_of(LIBRARIES)
    assert (packages, plain_packages) == ({"vsm"}, {"sklearn"})
    for found, expected in zip(results, plain_results, strict=True):
        assert expected.std() > 0
        assert_allclose(found, expected, rtol=1e-6)

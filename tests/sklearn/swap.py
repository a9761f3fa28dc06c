"""A pytest plugin that puts our classes in the place of scikit-learn's, for its own tests."""

import vsm.sklearn


def pytest_collection(session):
    from sklearn.feature_extraction import text

    for name in ("CountVectorizer", "TfidfVectorizer", "TfidfTransformer"):
        setattr(text, name, getattr(vsm.sklearn, name))


def pytest_collection_modifyitems(items):
    assert all(item.module.CountVectorizer is vsm.sklearn.CountVectorizer for item in items)

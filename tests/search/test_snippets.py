import pickle

import pytest

import vsm


def snippet(text, query, **options):
    return vsm.Index.build([text], store_text=True, **options).snippet(query, 0)


def test_a_snippet_shows_where_most_of_the_query_is():
    shown = snippet("pie " + "filler " * 50 + "a cherry\n pie " + "filler " * 50, "cherry pie")
    assert "a *cherry* *pie* filler" in shown.marked()
    assert [shown[a:b] for a, b in shown.spans] == ["cherry", "pie"]
    assert shown[0] == shown[-1] == "…"


@pytest.mark.parametrize(
    ("text", "query", "options", "marked"),
    [
        ("Die Häuser", "das Haus", {"language": "german"}, "Die *Häuser*"),
        ("New York", "new york", {"tokenizer": vsm.Tokenizer(phrases=["new york"])}, "*New York*"),
        ("我在北京大学", "北京", {}, "我在*北京*大学"),
        ("ฉันกินข้าวเย็น", "ข้าว", {}, "ฉันกิน*ข้าว*เย็น"),
        ("a ｺｰﾋﾞｰ b", "コービー", {}, "a *ｺｰﾋﾞｰ* b"),
        ("a C++ b", "C++", {"tokenizer": str.split}, "a *C++* b"),
        ("fried spinach", "spinnach", {"ranking": "best"}, "fried *spinach*"),
        ("plum jam", ["jam"], {}, "plum *jam*"),
        ("plum jam", "pie", {}, "plum jam"),
        ("", "pie", {}, ""),
    ],
)
def test_what_is_marked(text, query, options, marked):
    assert snippet(text, query, **options).marked() == marked


def test_the_text_stays_text():
    shown = snippet("<b>pie</b> \x1b$", "pie")
    assert "&lt;b&gt;<mark>pie</mark>&lt;/b&gt; \\x1b<span>$</span>" in shown._repr_html_()
    assert repr(shown) == "<Snippet: <b>*pie*</b> \\x1b$>"


def test_a_pickle_names_no_internal_module():
    pickled = pickle.dumps(snippet("plum jam", "jam"))
    assert pickle.loads(pickled).marked() == "plum *jam*"
    assert b"vsm." not in pickled


def test_a_snippet_needs_the_texts():
    with pytest.raises(ValueError, match="store_text=True"):
        vsm.Index.build(["pie"]).snippet("pie", 0)

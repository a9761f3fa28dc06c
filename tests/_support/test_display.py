"""Tables of results stay lists, and show users' text as text."""

import pickle

from vsm._support.display import Rows

PAIRS = [("<b>$x$", 1234.5), ("a\x1b[2J", 0.25)]


def test_rows_are_a_list_and_a_data_frame():
    rows = pickle.loads(pickle.dumps(Rows(PAIRS, ["word", "score"])))
    assert rows == PAIRS
    assert rows[1:].to_pandas().to_dict("list") == {"word": ["a\x1b[2J"], "score": [0.25]}
    assert list(rows[:0].to_pandas()) == ["word", "score"]


def test_text_cannot_act_as_markup():
    rows = Rows(PAIRS, ["word", "score"], caption="<i>\n")
    assert repr(rows).split("\n") == [
        "word      score",
        "<b>$x$    1,234",
        r"a\x1b[2J   0.25",
        r"[<i>\n]",
    ]
    page = rows._repr_html_()
    assert "&lt;b&gt;" in page
    assert not any(markup in page for markup in ("<b>", "<i>", "$x$"))


def test_a_long_table_says_that_it_is_cut():
    lines = repr(Rows([(n,) for n in range(5000)], ["n"])).split("\n")
    assert lines[-2:] == ["99", "[the first 100 of 5,000 rows]"]

import re
import sys
from itertools import pairwise

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from vsm._native import intern
from vsm._support import tuning
from vsm._support.parallel import Context
from vsm.sklearn.analysis import NOT_FOLDED, Analysis, Prepared, find_route, map_batches

CLASSES = [
    *[
        r"\w",
        r"\w",
        r"\w",
        r"\W",
        r"\d",
        r"\D",
        r"\s",
        r"\S",
        r".",
        r"a",
        r"b",
        r"A",
        r"-",
        r"'",
        r"[a-z]",
        r"[a-zA-Z]",
        r"[A-Z]",
        r"[#@]",
        r"[^a]",
        r"[^,]",
        r"[\w']",
        r"é",
        r"σ",
    ],
    *[
        r"[^\W\d_]",
        r"[^\s,]",
        r"[\0-\x20]",
        r"[^\x20]",
        r"\x20",
        r"\n",
        r"[\U00010000-\U0010ffff]",
        r"k",
    ],
]
GREEDY = ["", "", "+", "+", "*", "?", "{2,}", "{3,}", "{1,3}", "{2}"]
REPEATS = [*GREEDY, "+?", "*?", *(["++", "*+"] if sys.version_info >= (3, 11) else [])]
GROUPS = ["(?:{})", "(?:{})*", "(?:{})+", "(?:{})?", "({})", "(?={})", "(?!{})", "(?i:{})"]
classes, boundaries = st.sampled_from(CLASSES), st.sampled_from(["", r"\b"])
pieces = st.recursive(
    st.builds(str.__add__, classes, st.sampled_from(REPEATS))
    | st.builds(str.format, st.sampled_from(["(?<={})", "(?<!{})", r"({})\1"]), classes)
    | st.sampled_from([r"\b", r"\b", r"\B", "^", "$"]),
    lambda parts: (
        st.lists(parts, min_size=2, max_size=3).map("".join)
        | st.lists(parts, min_size=2, max_size=2).map("|".join)
        | st.builds(str.format, st.sampled_from(GROUPS), parts)
    ),
    max_leaves=5,
)
runs = st.builds(
    lambda left, group, one, repeats, right: (
        left + group.format("".join(one + repeat for repeat in repeats)) + right
    ),
    boundaries,
    st.sampled_from(["{}", "{}", "({})", "(?:{})"]),
    classes,
    st.lists(st.sampled_from(REPEATS), min_size=1, max_size=3),
    boundaries,
)
flagged = st.builds(
    str.__add__, st.sampled_from(["", "", "", "(?u)", "(?a)", "(?i)", "(?s)"]), runs | pieces
)
texts = st.lists(
    st.text("aaabbAk1_  \n\t-'#,.éÉΣσİ\u212a\0\1\2\xa0²😀\ud800", max_size=30), max_size=4
)
EVERY_KIND = "Aa aab abba-b's #a1 _éÉ,ΣΑΣ. İk\u212a\n1²\0\1\2 😀😀\xa0aaa"


def tokens(pattern, lowercase, documents):
    def spelled(batch, context):
        ids, offsets, spellings, kept = batch.symbols
        words = intern.unpack(*spellings)
        return [[words[i] for i in ids[a:b] if i in kept] for a, b in pairwise(offsets)]

    analysis = Analysis(route=find_route(pattern, lowercase), convert=str.lower)
    (found,) = map_batches(spelled, Prepared(documents, analysis, Context(2)))
    return found


@settings(max_examples=settings().max_examples * 10)
@given(flagged, st.booleans(), texts, st.sampled_from([8, 1 << 19]))
@example(r"[^,]+", True, ["é a", "b é", "c"], 1 << 19)
def test_every_route_finds_the_matches_of_re(pattern, lowercase, documents, grain):
    try:
        assume(re.compile(pattern).groups <= 1)
    except re.error:
        assume(False)
    assume(find_route(pattern, lowercase))
    documents = [EVERY_KIND, *documents, EVERY_KIND]
    expected = [re.findall(pattern, text.lower() if lowercase else text) for text in documents]
    with tuning.override(GRAIN=grain):
        assert tokens(pattern, lowercase, documents) == expected


@pytest.mark.parametrize(
    ("expected", "listed"),
    {
        "scanner": r"(?u)\b\w\w+\b \b\w+\b \S+ [a-zA-Z]{3,} \b(\w{2,})\b (?a)\w+\b [^\W\d]+ [^,]+",
        "chunks": r"\w+(?:[-']\w+)* [#@]?\w+|[!?] \b[a-z][a-z0-9]+\b \b[a-z]+\b (?<!\S)\w{2,9} \w",
        "python": r"\w* ^\w+ \w+$ \w+\s\w+ (?<=\s)\w+ . (?i:a)+ (?i)(a)\1 (?s).+",
    }.items(),
)
def test_the_route_follows_from_the_form_of_the_pattern(expected, listed):
    for pattern in listed.split():
        route = find_route(pattern, pattern != "(?s).+")
        found = "python" if route is None else "chunks" if route.search else "scanner"
        assert found == expected, pattern


def test_all_but_two_characters_have_one_lower_case_which_is_its_own():
    cased = [c for c in map(chr, range(sys.maxunicode + 1)) if c.lower() != c]
    irregular = {c for c in cased if len(c.lower()) > 1 or f"a{c}".lower() != "a" + c.lower()}
    assert irregular == set(NOT_FOLDED)
    lowered = "".join(cased).lower() + "ς"
    assert lowered.lower() == lowered

"""An Index finds words in the scripts that have no spaces."""

import pickle
import re
import unicodedata
from collections import Counter
from itertools import groupby, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stored_objects import FIXTURES, OTHER_LIBRARIES

import vsm
from vsm import reference
from vsm._support import tuning

TEXTS = {
    "thai": "ฉันชอบกินข้าวผัดกับปู",
    "lao": "ຂ້ອຍມັກກິນເຂົ້າໜຽວ",
    "khmer": "ខ្ញុំចូលចិត្តញ៉ាំបាយឆា",
    "myanmar": "ကျွန်တော်ထမင်းကြော်စားတယ်",
    "tokyo": "東京都でコーヒーカップを買った",
    "apart": "東の京と猫",
    "english": "fried rice",
}
QUERIES = {
    "ข้าวผัด": "thai",
    "ปู": "thai",
    "ເຂົ້າໜຽວ": "lao",
    "បាយឆា": "khmer",
    "ထမင်း": "myanmar",
    "東京": "tokyo",
    "ｺｰﾋｰ": "tokyo",
    "猫": "apart",
    "rice": "english",
}


def added_one_by_one():
    index = vsm.Index.build([])
    for name, text in TEXTS.items():
        index.add([text], [name])
    return index


BUILDERS = {
    "texts": lambda: vsm.Index.build(TEXTS.values(), names=list(TEXTS)),
    "corpus": lambda: vsm.Index.build(vsm.Corpus.from_texts(TEXTS.values(), names=list(TEXTS))),
    "budget": lambda: vsm.Index.build(TEXTS.values(), names=list(TEXTS), memory="100MB"),
    "added": added_one_by_one,
}


@pytest.mark.parametrize("builder", BUILDERS)
def test_a_word_is_found_inside_a_run_of_letters(builder, tmp_path):
    index = BUILDERS[builder]()
    index.save(tmp_path / "a.vsm")
    for each in (index, vsm.load(tmp_path / "a.vsm"), pickle.loads(pickle.dumps(index))):
        assert {query: each.search(query)[0][0] for query in QUERIES} == QUERIES
        assert each.search("นก") == []  # both letters are in a document, but not side by side


def terms_of(text):
    terms = []
    for is_unspaced, run in groupby(reference.tokenize(text), lambda word: word[0] >= "\u0e01"):
        words = list(run)
        if is_unspaced:
            kinds = "".join(unicodedata.category(c)[0] for c in "".join(words))
            words = ["".join(words)[slice(*m.span())] for m in re.finditer("LM*", kinds)]
            words += map("".join, pairwise(list(words)))
        terms += words
    return terms


@given(st.lists(st.lists(st.sampled_from([*"a .éกข猫京のコ", "กั้"]), max_size=9).map("".join)))
def test_the_terms_are_the_characters_and_their_pairs(texts):
    with tuning.override(GRAIN=8):
        parts = vsm.Index.build(texts)._snapshot.documents.parts
    found = [part.segment.words_of(i) for part in parts for i in range(part.size)]
    assert found == [Counter(terms_of(text)) for text in texts]


def test_the_words_of_a_function_are_not_cut():
    assert vsm.Index.build(["ข้าวผัด"], tokenizer=str.split).search("ข้าว") == []


@pytest.mark.filterwarnings(OTHER_LIBRARIES)
def test_an_index_of_format_2_keeps_its_whole_runs(tmp_path):
    vsm.load(FIXTURES / "v2/scripts-index.vsm").save(tmp_path / "a.vsm")
    assert [name for name, _ in vsm.load(tmp_path / "a.vsm").search("ฉันชอบกินข้าวผัด")] == [5]

"""The word rules, the languages, and earlier versions of the rules in saved tokenizers."""

import pickle
import string
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stored_objects import FIXTURES, OTHER_LIBRARIES
from support import both_ways, words_of

import vsm
from vsm import reference
from vsm.text import rules
from vsm.text.tokenizer import token_spans

PIECES = [
    *"aIlds1_ .''’‘\"·אבשׁ׳״กาั๑コーｶﾞのか猫ﬁŀǆＡ𝚺ﻻ",
    *"\ufe70\u0301\u3099\u0307\u200b\u200c\u200d\u00ad\u034f",
    *("l'", "QU’", "dell'", "'ls"),
]
texts = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)
options = st.fixed_dictionaries(
    {
        "lowercase": st.booleans(),
        "punctuation": st.booleans(),
        "language": st.sampled_from([None, *rules.LANGUAGES]),
    }
)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("red\u200bfox ภาษา\u200bไทย ខ្ញុំ\u200bចង់", "red fox ภาษา ไทย ខ្ញុំ ចង់"),
        ("wo\u2060rd \u200fשלום\u200e a\u034fb", "word שלום ab"),
        ("Pythonを使う", "python を 使 う"),
        ("私はコーヒーを飲みます", "私 は コーヒー を 飲 み ま す"),
        ("iPhoneケース3個 ジョン・レノン か\u3099き", "iphone ケース 3 個 ジョン レノン が き"),
        ("ใช้Python3ปี ລາວabc", "ใช้ python3 ปี ລາວ abc"),
        ("ג׳ירפה ג'ורג' צה״ל צה\"ל", "ג׳ירפה ג'ורג' צה״ל צה\"ל"),
        ('"שלום" a"b אמר"hi"', "שלום a b אמר hi"),
        ("col·lecció a· 1·2 Ինչո՞ւ o‘zbek ‘a’", "col·lecció a 1 2 ինչո՞ւ o'zbek a"),
        ("ﬁnal oﬃce Ĳssel ﬅop ǅep coŀlegi œuf", "final office ijssel stop džep col·legi œuf"),
        ("ＡＢＣ１ ｶﾞｲﾄﾞ 𝐁𝐨𝐥𝐝 𝚶𝚺 ⼈", "abc1 ガイド bold ος 人"),
        ("\ufeb3\ufefc\ufee1", "سلام"),
        ("I told _you_ so, _very well_ ___ __bold__", "i told you so very well bold"),
        ("snake_case a__1 _é_è_ コ_a ＿a＿b＿", "snake_case a__1 é_è コ_a a_b"),
        ("x² ½ ™ ㅋㅋ น้ำ", "x² ½ ㅋㅋ น้ำ"),
    ],
)
def test_words_in_more_scripts(text, tokens):
    assert both_ways(vsm.Tokenizer(), text) == tokens


@pytest.mark.usefixtures("every_vector_path")
@pytest.mark.parametrize(
    ("language", "text", "tokens"),
    [
        ("turkish", "Işık ILIK İzmir I\u0307z " * 9, " ".join(["ışık ılık izmir iz"] * 9)),
        ("Azerbaijani", "QIZ'IN", "qız'ın"),
        ("french", "l'école L’Été jusqu'à qu'aujourd'hui", "l école l été jusqu à qu aujourd'hui"),
        ("french", "quelqu'un d'O'Brien McDonald's", "quelqu'un d o'brien mcdonald's"),
        ("italian", "dell'arte un'altra c'è quest'anno", "dell arte un altra c è quest anno"),
        ("catalan", "l'home porta'ls-hi d'o'leary", "l home porta ls hi d o'leary"),
        (None, "Işık l'école", "işık l'école"),
    ],
)
def test_languages(language, text, tokens):
    assert both_ways(vsm.Tokenizer(language=language), text) == tokens


def test_stop_words_follow_the_language():
    assert vsm.Tokenizer(language="turkish", stop_words=["MI"])("mı mi") == ["mi"]
    assert vsm.Tokenizer(language="french", stop_words=["L’", "d"])("l'eau d'or") == ["eau", "or"]


@pytest.mark.parametrize(("language", "error"), [("english", ValueError), (1, TypeError)])
def test_a_language_without_rules_is_refused(language, error):
    with pytest.raises(error, match="language must be"):
        vsm.Tokenizer(language=language)


@given(texts, options)
def test_tokens_and_spans_equal_the_reference(text, options):
    tokenizer, expected = vsm.Tokenizer(**options), reference.tokenize(text, **options)
    assert tokenizer(text) == expected
    spans = token_spans(text, tokenizer)
    assert [token for token, _, _ in spans] == expected
    assert all(tokenizer(text[start:stop]) == [token] for token, start, stop in spans)


def test_a_text_is_never_cut_inside_a_word(n_jobs):
    words = ['צה"ל', "col·legi", "コーヒー", "a__b"] * 20
    assert words_of(vsm.Corpus.from_texts([" ".join(words)], n_jobs=n_jobs)) == [words]


@pytest.mark.parametrize(
    ("value", "first"), [("Katakana", "ア"), ("Hebrew_Letter", "a"), ("ExtendNumLet", "ア")]
)
def test_the_classes_are_those_of_unicode(value, first):
    regex = pytest.importorskip("regex")
    known = (c for c in map(chr, range(0x20000)) if unicodedata.category(c) not in ("Cn", "Zs"))
    members = regex.findall(rf"\p{{Word_Break={value}}}", "".join(known))
    assert members
    assert len(vsm.Tokenizer()(first + "".join(members) + first)) == 1
    n_words = 2 * len(members) + 1 if value == "Katakana" else 1
    assert len(vsm.Tokenizer()("a" + "".join(f"{c}a" for c in members))) == n_words


FIRST_RULES = 'red\u200bfox Pythonを ﬁnal ג׳י צה"ל', "redfox pythonを ﬁnal ג י צה ל"


@pytest.mark.parametrize("name", ["corpus.vsm", "index.vsm", "pickles/corpus.pickle"])
def test_a_tokenizer_of_the_first_release_keeps_its_words(name, tmp_path):
    path = FIXTURES / "v1" / name
    old = vsm.load(path) if path.suffix == ".vsm" else pickle.loads(path.read_bytes())
    old.save(tmp_path / "again.vsm")
    new = vsm.Tokenizer(stop_words=["the", "a"])
    again = vsm.load(tmp_path / "again.vsm", tokenizer=new)
    for tokenizer in (old.tokenizer, again.tokenizer, pickle.loads(pickle.dumps(old.tokenizer))):
        assert both_ways(tokenizer, FIRST_RULES[0]) == FIRST_RULES[1]


@pytest.mark.filterwarnings(OTHER_LIBRARIES)
def test_a_tokenizer_of_format_2_keeps_underscores_at_the_ends_of_words():
    index = vsm.load(FIXTURES / "v2/scripts-index.vsm")
    assert both_ways(index.tokenizer, "_plum_ _ a_b") == "_plum_ _ a_b"
    assert [name for name, _ in index.search("_plum_")] == [4]


def test_a_stemming_function_that_is_passed_again_gets_the_saved_rules(tmp_path):
    old = vsm.load(FIXTURES / "v1/corpus.vsm").tokenizer._with(_stemmer=str.upper)
    vsm.Corpus.from_texts(["b"], tokenizer=old).save(tmp_path / "a.vsm")
    loaded = vsm.load(tmp_path / "a.vsm", tokenizer=vsm.Tokenizer(stemmer=str.upper))
    assert loaded.tokenizer("b\u200bc") == ["BC"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_an_estimator_of_the_first_release_keeps_its_words():
    pipeline = pickle.loads((FIXTURES / "v1/pickles/embedding-pipeline.pickle").read_bytes())
    whole, with_a_break = pipeline.transform(["plum", "pl\u200bum"])
    assert whole.any()
    assert with_a_break.tolist() == whole.tolist()


def test_counts_under_both_rules_add_up_unless_they_may_differ():
    old = vsm.load(FIXTURES / "v1/corpus.vsm").tokenizer

    def total(text):
        corpora = (
            vsm.Corpus.from_texts([text], tokenizer=tokenizer)
            for tokenizer in (old, vsm.Tokenizer(stop_words=["the", "a"]))
        )
        return sum(map(vsm.term_document, corpora))

    assert total("final").row_totals.tolist() == [2]
    with pytest.raises(ValueError, match="versions 1 and 3 of the word rules"):
        total("ﬁnal")
    with pytest.raises(ValueError, match="versions 1 and 3 of the word rules"):
        total("_final_")
    old = old._with(_version=2)
    assert total("café snake_case").row_totals.tolist() == [2, 2]


@pytest.mark.parametrize("entry", ["of the", "e.g.", "well-known", "!", "です"])
def test_a_stop_word_that_is_never_a_token_is_warned_of(entry):
    with pytest.warns(UserWarning, match=f"stop words.*: '{entry}'$") as caught:
        vsm.Tokenizer(stop_words=["The", "", "don’t", "ﬁ", entry])
    assert caught[0].filename == __file__


def test_a_long_list_of_such_entries_is_cut_short():
    with pytest.warns(UserWarning, match=r"'\*' and 22 more$"):
        vsm.Tokenizer(stop_words=list(string.punctuation))
    vsm.Tokenizer(stop_words=list(string.punctuation), punctuation=True)


@pytest.mark.parametrize(
    ("entry", "options"),
    [
        ("of the", {}),
        ("Cats", {}),
        ("cafe\u0301", {}),
        ("U.S.", {}),
        ("of the", {"stemmer": "english"}),
        ("cats", {"stemmer": "english"}),
    ],
)
def test_a_vocabulary_entry_that_would_never_be_counted_is_refused(entry, options, tmp_path):
    arguments = {"tokenizer": vsm.Tokenizer(**options), "vocabulary": ["dog", "absent", entry]}
    (tmp_path / "a.txt").write_text("the cats and a dog")
    with pytest.raises(ValueError, match=f"vocabulary has '{entry}', which would never"):
        vsm.Corpus.from_files(tmp_path, **arguments)
    with pytest.raises(ValueError, match=f"vocabulary has '{entry}', which would never"):
        vsm.Corpus.from_texts(["the cats and a dog"], **arguments)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (["agre", "univers"], {"stemmer": "english"}),  # Stemming changes these stems again.
        (["東_京", "new_york"], {"phrases": ["東京", "new york"]}),
        (["cats", "the", "", ",", "<pad>", "[CLS]"], {"stop_words": "english"}),
        (["A B"], {"stemmer": lambda word: "A B"}),
        (["Cats", "!"], {"lowercase": False, "punctuation": True}),
    ],
)
def test_entries_that_lose_no_count_are_accepted(words, options):
    tokenizer = vsm.Tokenizer(**options)
    corpus = vsm.Corpus.from_texts(["agreed 東京 Cats"], tokenizer=tokenizer, vocabulary=words)
    assert corpus.counts[0] > 0


def test_a_vocabulary_from_another_tokenizer_is_refused():
    cased = vsm.Corpus.from_texts(["The cat"], tokenizer=vsm.Tokenizer(lowercase=False))
    with pytest.raises(ValueError, match=r"has 'The', .* reads it as \['the'\]"):
        vsm.Corpus.from_texts(["The cat"], vocabulary=cased.vocabulary)

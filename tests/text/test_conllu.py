from pathlib import Path

import pytest
from support import words_of

import vsm
from vsm import cli

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def lines(*words):
    """Return CoNLL-U for words given as "id|form|lemma|upos"."""
    return "".join("\t".join([*word.split("|"), *"______"]) + "\n" for word in words)


TEXT = (
    "# newdoc id = one\n# meta::year = 1999\n# sent_id = s1\n# speaker = Ann\n"
    "# text = Dogs can't.\n"
    + lines("1|Dogs|dog|NOUN", "2-3|can't|_|_", "2|ca|can|AUX", "3|n't|not|PART", "4|.|.|PUNCT")
    + "\n# sent_id = s2\n"
    + lines("1|Cans|can|NOUN", "1.1|go|go|VERB", "2|U.S.|U.S.|PROPN", "3|#1|_|NUM")
    + "\n# newdoc id = two\n# sent_id = s3\n"
    + lines("1|Hà Nội|Hà Nội|PROPN")
    + "\n"
)
LEMMAS = [["dog", "can", "not"], ["can", "u.s.", "#1"], ["hà nội"]]


def read(text=TEXT, path="a.conllu", **options):
    Path(path).write_bytes(text.encode())
    return vsm.Corpus.from_files(path, **options)


def test_a_sentence_is_a_document_of_its_syntactic_words():
    corpus = read()
    assert words_of(corpus) == [["dogs", "ca", "n't"], ["cans", "u.s.", "#1"], ["hà nội"]]
    assert corpus.names == ["s1", "s2", "s3"]


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n").rstrip(),
        "\n" + TEXT.replace("\n\n", "\n \n\n"),
        TEXT.replace("\n\n", "\n"),
        TEXT.replace("_\n", "_\t\t\n"),  # empty cells, as a spreadsheet adds them
        "".join(line for line in TEXT.splitlines(True) if line[0] not in "#\n"),
    ],
)
@pytest.mark.parametrize("path", ["a.conllu", "a.txt"])
def test_lemmas_of_a_file_as_people_save_it(path, text):
    assert words_of(read(text, path, column="LEMMA")) == LEMMAS


def test_several_columns_make_one_token():
    assert words_of(read(column=["lemma", "upos"]))[:2] == [
        ["dog_noun", "can_aux", "not_part"],
        ["can_noun", "u.s._propn", "#1_num"],
    ]


def test_the_tokenizer_applies_to_each_word_before_its_tags():
    tokenizer = vsm.Tokenizer(lowercase=False, punctuation=True, stop_words=["can"])
    tokens = words_of(read(column=["lemma", "upos"], tokenizer=tokenizer))
    assert tokens[:2] == [["dog_NOUN", "not_PART", "._PUNCT"], ["U.S._PROPN", "#1_NUM"]]


def test_a_word_keeps_its_signs():
    assert words_of(read(lines("1|C++|_|_", "2|C|_|_", "3|.NET|_|_"))) == [["c++", "c", ".net"]]


def test_a_command_finds_a_word_with_signs(capsys):
    read(lines("1|C++|_|_", "2|fast|_|_") + lines("1|C|_|_", "2|old|_|_"))
    assert not cli.main(["collocates", "C++", "a.conllu", "--min-count=1"])
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[1:]] == ["fast"]


def test_phrases_are_joined():
    tokenizer = vsm.Tokenizer(phrases=["can not"])
    assert words_of(read(column="lemma", tokenizer=tokenizer))[0] == ["dog", "can_not"]


def test_only_the_comments_on_a_document_carry_over_to_its_later_sentences():
    metadata = read(metadata=["newdoc_id", "meta::year", "speaker"]).metadata
    assert metadata["newdoc_id"].tolist() == ["one", "one", "two"]
    assert (metadata["meta::year"] == 1999).tolist() == [True, True, False]
    assert metadata["speaker"].tolist() == ["Ann", None, None]


def test_ids_that_repeat_are_names_only_on_request():
    assert read(TEXT * 2).names is None
    with pytest.raises(ValueError, match="line 22: the name 's1' is there twice"):
        read(TEXT * 2, name_column="sent_id")


def test_conllu_plus_names_its_own_columns():
    text = "# global.columns = ID FORM PARSEME:MWE\n1\tgave\t1:VPC\n2\tup\t1\n"
    assert words_of(read(text, "a.conllup")) == [["gave", "up"]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TEXT, {"path": "a.txt"}, "a.txt is conllu, not plain text; set format"),
        (
            TEXT,
            {"path": "a.txt", "document": "paragraph"},
            "a.txt is conllu, not plain text; set format",
        ),
        (TEXT, {"document": "file"}, "each sentence is a document"),
        (TEXT, {"column": "stem"}, "no column 'stem'; it has 'id', 'form', 'lemma'"),
        (TEXT, {"column": ["form", "xpos"]}, "has no xpos"),
        (lines("1|Dogs|_|_"), {"column": "lemma"}, "has no lemma"),
        (TEXT, {"metadata": ["genre"]}, "no column 'genre'"),
        (TEXT.replace("\t", " "), {}, "line 6: a word in CoNLL-U has 10 columns"),
        (lines("one|a|a|X"), {}, "line 1: 'one' is not the id of a word"),
    ],
)
def test_bad_input_names_the_cause(text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_an_index_holds_the_sentences_as_text():
    Path("a.conllu").write_bytes(TEXT.encode())
    assert not cli.main(["index", "a.conllu", "--column=lemma", "--column=upos", "-o", "i.vsm"])
    assert vsm.load("i.vsm").text("s1") == "dog_NOUN can_AUX not_PART ."


def test_an_index_keeps_the_signs_of_a_word():
    corpus = read(lines("1|C++|_|_", "2|fast|_|_") + "\n" + lines("1|C|_|_", "2|old|_|_"))
    vsm.Index.build(corpus).save("a.vsm")
    assert not cli.main(["index", "a.conllu", "-o", "b.vsm"])
    for index in map(vsm.load, ["a.vsm", "b.vsm"]):
        found = [[name for name, _ in index.search(query)] for query in ("C++?", "c")]
        assert found == [[index.names[0]], [index.names[1]]]

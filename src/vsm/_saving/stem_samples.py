"""Words whose stems differ between releases of PyStemmer.

They were chosen by stemming Snowball's own word lists, and words spliced from those, with PyStemmer
2.2.0.3, 3.0.0 and 3.1.0. A language that is not listed gave the same stems in all three. To cover a
later release, compare it in the same way, add a few of the words that change, and raise
NEWEST_RELEASE. A saved file holds its own words, so these lists are free to change.
"""

NEWEST_RELEASE = (3, 1)

# A few words in each script, which show a stemmer that has been replaced by another altogether.
_ANY_LANGUAGE = "nationalities universidades werkingen книгами γλώσσες المكتبات लड़कियों"
_CHANGED = {
    "danish": "pc'erne tv'et",
    "dutch": "eigenschappen mogelijk bevalen",
    "english": "university added biologist organization evening international interval skis "
    "running generously dying ponies",
    "estonian": "google'i show'ga",
    "finnish": "helmikuuhun eläintarhan show'n",
    "french": "française époux l'école",
    "german": "berichtete zauberin gibt's",
    "greek": "ίσα",
    "italian": "l'acqua un'altra",
    "lithuanian": "popieriai brokeriai",
    "norwegian": "tvers pc'en",
    "romanian": "ştiinţei noţiunile",
    "spanish": "constitucion evaluacion",
    "swedish": "huset århundradets",
    "turkish": "portekiz'de türkiye'nin",
    "yiddish": "גע",
}

# Each of these is its own stem in some releases, and the stem of no listed word in the others.
_TELLING = {
    "dutch": "mogelijk gelijk gebruik gevoel bekend veilig maakt woon leef maak lees droom",
    "english": "biologist psychologist geologist ecologist sociologist zoologist archaeologist "
    "anthropologist meteorologist pathologist neurologist technologist apologist "
    "internal universal evening organic interval emergent",
    "finnish": "delhin bushin goethen buddhan",
    "french": "époux bijoux genoux jaloux cailloux palais",
    "german": "bedeutet arbeitet bildet kostet lautet wartet ordnet erwartet geeignet behauptet",
    "romanian": "aştept înţeleg câştig conţin oraş puţin naţional",
    "spanish": "constitucion evaluacion resolucion",
    "swedish": "havet huset livet arbetet språket kriget ljuset förslaget",
    "turkish": "türkiye' ankara' avrupa' amerika'",
}

# PyStemmer also takes the ISO 639 codes of a language.
_CODES = {
    "danish": "da dan",
    "dutch": "nl nld dut",
    "english": "en eng",
    "estonian": "et est",
    "finnish": "fi fin",
    "french": "fr fra fre",
    "german": "de deu ger",
    "greek": "el ell gre",
    "italian": "it ita",
    "lithuanian": "lt lit",
    "norwegian": "no nor",
    "romanian": "ro ron rum",
    "spanish": "es esl spa",
    "swedish": "sv swe",
    "turkish": "tr tur",
    "yiddish": "yi yid",
}
_NAMES = {code: name for name, codes in _CODES.items() for code in codes.split()}


def changed(language: str) -> list[str]:
    """Return the words whose stems are recorded with a tokenizer."""
    return f"{_CHANGED.get(_NAMES.get(language, language), '')} {_ANY_LANGUAGE}".split()


def telling(language: str) -> list[str]:
    """Return stems that a release can only have given if it leaves them unchanged."""
    return _TELLING.get(_NAMES.get(language, language), "").split()

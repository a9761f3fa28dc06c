"""Word vectors: time and quality against gensim's skip-gram, on the same tokens and words."""

import hashlib
import statistics
import tempfile
from pathlib import Path

import vsm
from bench import corpora
from bench.harness import THREADS, Work, race

CACHE = corpora.FOLDER / "skipgram"
DEFAULTS, TUNED = {}, {"epochs": 15, "window": 10, "sample": 1e-4}
COMMONEST = 30_000
SETTINGS = [
    {},
    {"window": 2},
    {"narrow_weight": 2},
    {"narrow_weight": 0.5},
    {"narrow_weight": 0},
    {"narrow_weight": 0, "window": 20},
    {"power": 0.25},
]


def embed(text, **settings):
    return vsm.embed(vsm.Corpus.from_files(text, min_count=5), **settings)


def ours(text):
    return Work(lambda: embed(text), lambda vectors: (set(vectors.labels),))


def skip_gram(text, settings=DEFAULTS):
    """Prepare the tokens for gensim, which is not charged for that."""
    from gensim.models import Word2Vec

    tokenizer, folder = vsm.Tokenizer(), tempfile.TemporaryDirectory()
    with open(text, encoding="utf-8") as lines:
        tokens = "".join(" ".join(tokenizer(line)) + "\n" for line in lines)
    Path(folder.name, "tokens.txt").write_text(tokens, "utf-8")

    def train():
        # corpus_file is gensim's fastest input: its workers read it without the GIL.
        options = {"corpus_file": f"{folder.name}/tokens.txt", "workers": THREADS, **settings}
        return Word2Vec(sg=1, vector_size=300, min_count=5, **options).wv

    return Work(train, lambda vectors: (set(vectors.index_to_key),))


def cached_skip_gram(text, settings, words):
    """Return skip-gram's vectors in our order of words. A run takes minutes, so they are kept."""
    key = hashlib.sha256(text.read_bytes() + repr(settings).encode()).hexdigest()[:16]
    path = CACHE / f"{text.stem}-{key}.bin"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        trained = skip_gram(text, settings).run()
        vsm.Vectors(trained.vectors, trained.index_to_key).export(path, "word2vec-binary")
    return vsm.Vectors(vsm.Vectors.read(path, "word2vec-binary")[words], words)


def scores(vectors, tests):
    files = sorted((tests / "similarity").iterdir())
    questions = tests / "analogy" / "questions-words.txt"
    pairs = {file.stem: vsm.evaluation.word_pairs(vectors, file) for file in files}
    return pairs | {"Analogies": vsm.evaluation.analogies(vectors, questions, max_words=COMMONEST)}


def values(found):
    *pairs, analogies = ((name, score.value) for name, score in found.items())
    return dict([*pairs, ("Mean", statistics.mean(value for _, value in pairs)), analogies])


def quality(text, tests):
    models = {"vsm": embed(text)}
    for name, settings in {"skip-gram, defaults": DEFAULTS, "skip-gram, tuned": TUNED}.items():
        models[name] = cached_skip_gram(text, settings, models["vsm"].labels)
    for name, vectors in models.items():
        found = scores(vectors, tests)
        yield {"Corpus": text.name, "Model": name, **values(found)}
    covered = {title: f"{score.coverage:.0%}" for title, score in found.items()}
    yield {"Corpus": text.name, "Model": "coverage, of all three", **covered}


def varied(text, tests):
    for settings in SETTINGS:
        title = ", ".join(f"`{name}={value}`" for name, value in settings.items())
        yield {"Settings": title or "defaults", **values(scores(embed(text, **settings), tests))}


def run(options):
    texts = (
        [options.text] if options.text else list(map(corpora.standard, ("prose", "dictionaries")))
    )
    if options.tests:
        yield "embedding-quality", [row for text in texts for row in quality(text, options.tests)]
        yield "embedding-settings", list(varied(texts[0], options.tests))
    contenders = {"vsm": ours, "gensim skip-gram": skip_gram}
    yield "embedding-time", race("File to 300-d vectors", contenders, texts[0])

"""gensim's skip-gram on vsm's tokens. A run takes minutes, so its vectors are kept."""

import hashlib
import tempfile
import time
from pathlib import Path

import vsm

CACHE = Path(__file__).parent / "data" / "skipgram"
SETTINGS = {
    "skip-gram, defaults": {},
    "skip-gram, tuned": {"epochs": 15, "window": 10, "sample": 1e-4},
}


def train(text: Path, settings: dict, threads: int):
    """Return the vectors and the seconds that training took. Tokenizing is not counted."""
    from gensim.models import Word2Vec

    tokenizer = vsm.Tokenizer()
    with tempfile.TemporaryDirectory() as folder, open(text, encoding="utf-8") as lines:
        tokens = Path(folder, "tokens.txt")
        tokens.write_text("".join(" ".join(tokenizer(line)) + "\n" for line in lines), "utf-8")
        start = time.perf_counter()
        # corpus_file is gensim's fastest input: its workers read it without the GIL.
        model = Word2Vec(
            corpus_file=str(tokens), sg=1, vector_size=300, min_count=5, workers=threads, **settings
        )
        return model.wv, time.perf_counter() - start


def cached(text: Path, name: str, threads: int):
    """Return the vectors of one of the SETTINGS, training them if this text has none yet."""
    from gensim.models import KeyedVectors

    key = hashlib.sha256(text.read_bytes() + repr(SETTINGS[name]).encode()).hexdigest()[:16]
    path = CACHE / f"{text.stem}-{key}.bin"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        vectors, _ = train(text, SETTINGS[name], threads)
        vectors.save_word2vec_format(path.with_suffix(".part"), binary=True)
        path.with_suffix(".part").rename(path)
    return KeyedVectors.load_word2vec_format(path, binary=True)

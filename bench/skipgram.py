"""The scores of further skip-gram models. Training them takes about half an hour on two cores."""

from functools import partial

from bench import embeddings
from bench.harness import Peer, log

TUNED = {"epochs": 15, "window": 10, "sample": 1e-4}
MODELS = {
    "skip-gram, defaults": embeddings.SKIP_GRAM,
    "skip-gram, tuned": Peer(partial(embeddings.skip_gram, **TUNED), "gensim"),
}


def run(runner):
    if not runner.tests:
        log("The suite skipgram is skipped, because it needs the evaluation sets of --tests.")
        return
    rows = [
        embeddings.skip_gram_row(runner, name, peer, text)
        for text in embeddings.texts_of(runner)
        for name, peer in MODELS.items()
        if runner.wants(f"{text.name}: {name}")
    ]
    yield "skipgram-quality", rows

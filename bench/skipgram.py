"""The scores of a tuned skip-gram model. Training it takes a quarter of an hour on two cores."""

from functools import partial

from bench import embeddings
from bench.harness import Peer, log

TUNED = {"epochs": 15, "window": 10, "sample": 1e-4}


def run(runner):
    if not runner.tests:
        log("The suite skipgram is skipped, because it needs the evaluation sets of --tests.")
        return
    peer = Peer(partial(embeddings.skip_gram, **TUNED), "gensim")
    text = embeddings.texts_of(runner)[0]
    yield "skipgram-quality", [embeddings.skip_gram_row(runner, "skip-gram, tuned", peer, text)]

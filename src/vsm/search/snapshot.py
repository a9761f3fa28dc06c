"""The whole state of an Index at one moment: its documents and their ranking."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

from vsm._support import checks
from vsm._support.budget import Budget
from vsm._support.parallel import SERIAL, Context
from vsm._support.types import Integers, Json, Label
from vsm.search import filters
from vsm.search.best import Best
from vsm.search.documents import Documents
from vsm.search.latent import Fit, Hybrid, Latent, Lsa
from vsm.search.lexical import Bm25, Query, TfIdf

LATENT: dict[str, type[Latent]] = {"lsa": Lsa, "hybrid": Hybrid, "best": Best}
RANKINGS = ("bm25", "tfidf", *LATENT)

Hits: TypeAlias = list[tuple[Label, float]]


class Snapshot(NamedTuple):
    """Some documents, and the ranking that scores them. A change makes a new snapshot."""

    documents: Documents
    options: Json
    ranking: Bm25 | TfIdf | Latent
    next_number: int | None  # the name for the next document that is added without one

    @classmethod
    def of(
        cls, documents: Documents, options: Json, next_number: int | None, space: Fit | None = None
    ) -> "Snapshot":
        """Make a snapshot. A ranking that needs an SVD and is given none computes it on demand."""
        ranking: Bm25 | TfIdf | Latent
        if options["ranking"] in LATENT and len(documents) and (space or documents.mean_length):
            ranking = LATENT[options["ranking"]](documents, space, options)
        elif options["ranking"] == "tfidf":
            ranking = TfIdf(documents)
        else:  # also for documents without a word to compute an SVD from, which are never hits
            ranking = Bm25(documents, options["k1"], options["b"])
        return cls(documents, options, ranking, next_number)

    def changed(
        self,
        removed: Integers,
        added: Documents,
        next_number: int | None,
        refit: bool,
        budget: Budget,
    ) -> "Snapshot":
        """Remove the documents at some sorted positions, and add others at the end."""
        if not len(removed) and not len(added):
            return self
        documents = self.documents.changed(removed, added, budget)
        if refit or not isinstance(self.ranking, Latent):
            return Snapshot.of(documents, self.options, next_number)
        space = self.ranking.folded(removed, added) if len(documents) else None
        return Snapshot.of(documents, self.options, next_number, space)

    def space(self) -> Fit | None:
        """Return the ranking's SVD as it is stored, or None if it has none."""
        return self.ranking.stored_space() if isinstance(self.ranking, Latent) else None

    def search(
        self, queries: Sequence[Query], k: int, where: Any, context: Context | None = None
    ) -> list[Hits]:
        """Return each query's hits.

        A single query comes without a context, because only an SVD would use threads for it.
        """
        context = context or (Context.of() if isinstance(self.ranking, Latent) else SERIAL)
        k = min(checks.integer("k", k, 0), len(self.documents))
        mask = filters.allowed(self.documents, where)
        if not k or not queries:
            return [[] for _ in queries]
        found = self.ranking.search(queries, k, mask, context)
        hits = list(zip(self.documents.names_at(found.indices), found.scores.tolist(), strict=True))
        return [hits[start:stop] for start, stop in pairwise(found.offsets.tolist())]

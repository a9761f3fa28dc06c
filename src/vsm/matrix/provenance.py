"""The record of what a matrix holds and how it was made.

Each stage reads it to refuse input that makes no sense, such as weights where counts are needed,
and passes on a copy with its own step added. Users see it as ``.settings``, a plain dict, and
files and pickles store that dict.
"""

import copy
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from vsm._base import checks
from vsm._base.types import Json
from vsm._saving.stored import Stored

_OPPOSITE = {"rows": "columns", "columns": "rows", "left": "right", "right": "left", "both": "both"}


@dataclass(frozen=True)
class Windows:
    """The options of `word_word` that decide which pairs were counted."""

    window: int
    decay: str | list[float]
    direction: str
    close_gaps: bool
    subsample: float | None
    seed: int


@dataclass(frozen=True)
class Provenance:
    """What a Matrix, SVD or Vectors was made from. The defaults describe one built by hand."""

    counts: str | None = None  # "term-document" or "word-word"
    words: str | None = None  # "rows" or "columns", if the other axis holds documents
    windows: Windows | None = None
    from_corpus: bool = False
    tokenizer: Json | None = None  # as `text.tokenizer.record_of` describes it
    pruned: bool = False  # whether rare words were left out
    blocks: tuple[tuple[str, "Provenance"], ...] = ()  # the named parts of an `hstack`
    weighting: Json | None = None  # the "scheme", such as "ppmi", and its arguments
    own_idf: list[int] | None = None  # N, Σ df and Σ df², if the idf came from these documents
    power: float | None = None  # with `drop`, the arguments of `SVD.vectors`
    drop: int | None = None
    embed: Json | None = None  # the arguments of `embed`

    @property
    def has_documents(self) -> bool:
        """Whether one axis holds documents, in the whole matrix or in any of its blocks."""
        return self.words is not None or any(block.has_documents for _, block in self.blocks)

    @property
    def derived(self) -> str | None:
        """What the values are, such as "ppmi weights", if they are known not to be counts."""
        if self.power is not None or self.embed is not None:
            return "vectors from an SVD"
        return f"{self.weighting['scheme']} weights" if self.weighting else None

    @property
    def measure(self) -> str | None:
        """The name of the association measure that the values are scores of, if any."""
        return self.weighting.get("measure") if self.weighting else None

    def transposed(self) -> "Provenance":
        """Return the record of the transposed matrix."""
        if windows := self.windows:
            windows = replace(windows, direction=_OPPOSITE[windows.direction])
        return replace(self, words=self.words and _OPPOSITE[self.words], windows=windows)

    def settings(self) -> Json:
        """Return the record as a new dict that has only the entries which apply."""
        blocks = {name: block.settings() for name, block in self.blocks}
        settings = _present(counts=self.counts, words=self.words)
        settings |= asdict(self.windows) if self.windows else {}
        if self.from_corpus:
            settings |= {"tokenizer": self.tokenizer, "pruned": self.pruned}
        settings |= _present(pruned=self.pruned or None, blocks=blocks or None)
        settings |= _present(
            weighting=self.weighting, power=self.power, drop=self.drop, embed=self.embed
        )
        return copy.deepcopy(settings)

    @classmethod
    def from_settings(cls, settings: Json) -> "Provenance":
        """Rebuild a record from a file or a pickle, and check the entries that code acts on."""
        windows = None
        if "window" in settings:
            windows = Windows(*(settings[field.name] for field in fields(Windows)))
            checks.choice("direction", windows.direction, ("both", "left", "right"))
        if "weighting" in settings:
            checks.instance("scheme", settings["weighting"]["scheme"], str)
        checks.choice("words", settings.get("words", "rows"), ("rows", "columns"))
        checks.integer("the documents of own_idf", settings.get("own_idf", [0])[0])
        checks.instance("tokenizer", settings.get("tokenizer") or {}, dict)
        blocks = settings.get("blocks", {}).items()
        entries = {f.name: settings[f.name] for f in fields(cls) if f.name in settings}
        entries["blocks"] = tuple((name, cls.from_settings(block)) for name, block in blocks)
        entries.update(windows=windows, from_corpus="tokenizer" in settings)
        return cls(**entries)


BY_HAND = Provenance()


def _present(**entries: Any) -> Json:
    return {name: value for name, value in entries.items() if value is not None}


class Traced(Stored):
    """A saved object that has a Provenance."""

    _provenance: Provenance

    def _settings(self) -> Json:
        return self._provenance.settings()

    def _record(self) -> Json:
        """Return the settings, and the part of the provenance that users do not see."""
        return self._settings() | _present(own_idf=self._provenance.own_idf)

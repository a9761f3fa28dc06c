"""Runs the contenders of each step, and checks that they agree before it compares their times."""

import platform
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from bench import cache, machine, process
from bench.checks import assert_close
from bench.process import Measurement, Work
from bench.tables import cell

PROCESSES = 5


class Peer(NamedTuple):
    """A contender other than vsm, and the package that it needs.

    A peer's measurements are cached unless it is `quick`. A quick peer is measured right after
    vsm in every run, because the speed of a shared machine drifts from hour to hour.
    """

    contender: Callable[..., Work]
    package: str = "numpy"
    quick: bool = False
    once: bool = False  # for a peer that takes many minutes


def log(*words: Any) -> None:
    print(*words, sep="  ", file=sys.stderr, flush=True)


@dataclass
class Runner:
    """Runs one suite. The first five fields are the options of `python -m bench`."""

    text: Path | None = None
    tests: Path | None = None
    processes: int = PROCESSES
    only: str = ""
    peers: str = "complete"
    ours: dict[str, Measurement] = field(default_factory=dict)  # vsm's figures, by step
    packages: set[str] = field(default_factory=lambda: {"numpy", "scipy"})  # those used so far
    _written: set[Path] = field(default_factory=set)  # the cache entries that this run made
    _reused: bool = False

    def wants(self, title: str) -> bool:
        return bool(re.search(self.only, title, re.IGNORECASE))

    def compare(
        self,
        step: str,
        contenders: dict[str, Callable[..., Work] | Peer],
        *arguments: Any,
        agree: Callable[[Any, Any], str | None] = assert_close,
    ) -> list[dict]:
        """Measure the contenders of a step, and return a row for each.

        The first contender is vsm. `agree` gets its summary and each contender's in turn. It raises
        an error if they differ, and may return a remark for the table.
        """
        wanted = [name for name in contenders if self.wants(f"{step}: {name}")]
        if not wanted:
            return []
        rows = []
        for name in dict.fromkeys([next(iter(contenders)), *wanted]):
            row = {"Step": step, "Contender": name}
            if reason := self.reason_to_skip(contenders[name], *arguments):
                row["Result"] = f"skipped: {reason}"
            else:
                found = self.measure(contenders[name], *arguments)
                ours = self.ours.setdefault(step, found)
                remark = agree(ours.summary, found.summary)
                row |= {
                    "First run": found.first,
                    "Ratio": f"{cell(found.first / ours.first)}×",
                    "Warm": found.warm or "",
                    "Peak MB": round(found.megabytes),
                    "Processes": found.processes,
                }
                row |= {"Result": remark} if remark else {}
            log(*map(cell, row.values()))
            rows.append(row)
        return rows

    def reason_to_skip(self, contender: Callable[..., Work] | Peer, *arguments: Any) -> str | None:
        if isinstance(contender, Peer):
            if not machine.version(contender.package):
                return f"{contender.package} is not installed"
            is_at_hand = contender.quick or _entry(contender, arguments).exists()
            if self.peers == "cached" and not is_at_hand:
                return "not in the cache"
        return None

    def measure(
        self, contender: Callable[..., Work] | Peer, *arguments: Any, at_most: int | None = None
    ) -> Measurement:
        """Return a contender's medians over fresh processes. `at_most` limits their number."""
        n = min(self.processes, at_most or self.processes)
        if isinstance(contender, Peer):
            self.packages.add(contender.package)
            n = 1 if contender.once else n
            if not contender.quick:
                return process.combine(self._measure_with_cache(contender, arguments, n))
            contender = contender.contender
        return process.combine([process.measure(contender, arguments, i == 0) for i in range(n)])

    def result_of(self, peer: Peer, *arguments: Any) -> Any:
        """Return the summary of a peer that others are checked against, running it if necessary."""
        return self.measure(peer, *arguments, at_most=1).summary

    def caption(self) -> str:
        """Return the sentences that say when, where and with what the rows so far were measured."""
        names = sorted(self.packages, key=str.lower)
        versions = ", ".join(f"{name} {machine.version(name)}" for name in names)
        now = time.strftime("%Y-%m-%d at %H:%M UTC", time.gmtime())
        return (
            f"Measured on {now}, on {machine.processor()}. "
            f"Python {platform.python_version()}, {versions}."
            + " The slow peers' figures are from earlier runs on the same machine."
            * self._reused
        )

    def _measure_with_cache(self, peer: Peer, arguments: tuple, n: int) -> list[Measurement]:
        path, found = _entry(peer, arguments), []
        if path.exists() and (self.peers != "new" or path in self._written):
            found = [Measurement(**fields) for fields in cache.read(path)]
            self._reused |= path not in self._written
        while len(found) < (1 if self.peers == "cached" else n):
            found.append(process.measure(peer.contender, arguments, not found))
            cache.write(path, [measurement._asdict() for measurement in found])
            self._written.add(path)
        return found


def _entry(peer: Peer, arguments: tuple) -> Path:
    versions = platform.python_version(), *map(machine.version, ("numpy", "scipy", peer.package))
    return cache.entry("results", peer.contender, arguments, versions, machine.processor())

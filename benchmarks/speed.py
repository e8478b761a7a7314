"""The production planner beside `git bisect run`, on LLVM's real regressions. docs/measurements.md has the method."""

import argparse
import json
import os
from collections import defaultdict
from collections.abc import Set
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from statistics import geometric_mean, mean
from unittest.mock import patch

import numpy as np

from app.model.spec import JobSpec
from app.model.targets import Commit
from app.planner.ordering import costs, reverts
from app.planner.ordering.clues import likelihood
from app.planner.ordering.hints import Hints, masks_of
from benchmarks import pricing
from benchmarks.llvm_history import History, Regression
from benchmarks.pricing import BASELINE, CULPRIT, Flags, Workspace, git_bisect
from tests.support.simulation import BOTH_ENDS, Outcome, Setting, index_of, judging_once, simulate

LENGTHS = (100, 1000, 15_000)
EVERY = 64
UP_TO_A_SUSPECT = BOTH_ENDS.model_copy(update={"stop_after": "suspect"})
_history = cache(History)


class Case:
    """One regression in one range. Each method gives a cost, of the baseline or of Culprit."""

    def __init__(self, history: History, regression: Regression, length: int) -> None:
        self.history, self.regression, self.length = history, regression, length
        self.good, self.bad = history.around(regression, length)
        self.backend, self.culprit = regression.backend, regression.culprit
        self.changes = history.changes[self.good + 1 : self.bad + 1]
        # Someone has seen the ends behave, and neither side could name a culprit beside a commit that does not build.
        sound = (self.good, self.bad, self.culprit - 1, self.culprit)
        self.broken = {index for span in history.breaks if not any(map(span.__contains__, sound)) for index in span}
        self._hints = cache(self._weigh)

    def hints(self, clue: str = "all", precompiled: bool = True) -> Hints:
        return self._hints(clue, precompiled)

    def _weigh(self, clue: str, precompiled: bool) -> Hints:
        recorded = self.history.recorded(self.good, self.bad, self.backend, precompiled)
        if clue == "all" and precompiled:
            return Hints.of(self.changes, self.regression.clues(), recorded)
        if clue == "all":
            return replace(self.hints(), masks=masks_of(self.changes, recorded))
        if clue == "none":
            return replace(self.hints(), likelihood=np.ones(self.length + 1))
        # Wrong clues: the next regression's pass, tool and back end. What the build reads is still known.
        regressions = self.history.regressions
        other = regressions[(regressions.index(self.regression) + 1) % len(regressions)]
        clues = other.clues() if clue == "wrong" else self.regression.clues(clue)
        if clue == "wrong":
            clues = clues._replace(backends=(self.backend, *clues.backends))
        return replace(self.hints(), likelihood=np.append(1, likelihood(self.changes, clues, recorded.reaches.keys())))

    def run(self, hints: Hints, spec: JobSpec = BOTH_ENDS, broken: Set[int] = frozenset(), **setting) -> Outcome:
        outcome = simulate(
            self.length + 1,
            lambda index: "unbuildable" if index in broken else "bad" if index >= self.culprit else "good",
            spec=spec,
            setting=Setting(hints, first=self.good, **setting),
        )
        if outcome.conclusion.kind != "suspect" and index_of(outcome.conclusion.commit) != self.culprit:
            raise SystemExit(f"The wrong commit was named for {self.regression}")
        return outcome

    def baseline(self, flags: Flags = BASELINE) -> float:
        """Like Culprit, it takes the good end on trust."""
        workspace = Workspace(self.history, self.backend, flags, self.broken)
        built = [self.bad, *git_bisect(self.good, self.bad, self.culprit, self.broken)]
        return sum(map(workspace.move, built)) + flags.run * len({*built} - self.broken)

    def seconds(
        self,
        hints: Hints | None = None,
        flags: Flags = CULPRIT,
        stored: tuple[int, ...] = (),
        spec: JobSpec = BOTH_ENDS,
    ) -> float:
        """Stored builds bring no ccache entries: those of builds made ahead would not fit in one."""
        workspace = Workspace(self.history, self.backend, flags, self.broken)
        outcome = self.run(
            hints or self.hints("all", flags.precompiled),
            spec,
            self.broken,
            stored=stored,
            seconds=lambda target: workspace.build(target, self.culprit),
            reverting=lambda index, base: pricing.reverting(index, base, self.culprit),
        )
        restored = len(outcome.run - {*outcome.built})
        return outcome.cost.build_cpu_seconds + flags.run * outcome.cost.runs + flags.restore * restored

    def probes(self, clue: str = "all", **setting) -> set[int]:
        """With all builds priced alike, no trial revert is worth its price."""
        built = self.run(replace(self.hints(clue), units=0), **setting).built
        return {index_of(target) for target in built if isinstance(target, Commit)} - {self.good, self.bad}

    def rounds(self, nodes: int) -> float:
        return self.run(replace(self.hints(), units=0), nodes=nodes).seconds

    def builds_begun(self, nodes: int) -> float:
        return self.run(replace(self.hints(), units=0), nodes=nodes).cost.build_cpu_seconds

    @cached_property
    def built_ahead(self) -> tuple[int, ...]:
        """Chosen before the failure is known, and reaching a block beyond each end."""
        first = max(self.good // EVERY - 1, 0) * EVERY
        last = min((self.bad // EVERY + 2) * EVERY, len(self.history.changes)) - 1
        return tuple(range(first + EVERY // 2, last + 1, EVERY))

    def ahead(self) -> float:
        """For each commit of history."""
        workspace = Workspace(self.history, self.backend, CULPRIT)
        return mean([*map(workspace.move, self.built_ahead[:17])][1:]) / EVERY

    def upkeep(self) -> float:
        """For each commit, when every one is built. One that changes only tests or docs is only checked out."""
        workspace = Workspace(self.history, self.backend, CULPRIT, self.broken)
        workspace.move(self.good)
        commits = range(self.good + 1, min(self.bad, self.good + 1000) + 1)
        matters = {index for index in commits if self.history.paths_between(index - 1, index)}
        return mean(workspace.move(index) if index in matters else pricing.CHECKOUT_SECONDS for index in commits)

    def in_common(self) -> float:
        """The share of its probes that a job started at the same time, on a range 2% shorter, builds too."""
        shorter = Case(self.history, self.regression, self.length)
        cut = min(self.length // 50, self.bad - self.culprit)
        shorter.bad, shorter.length, shorter._hints = self.bad - cut, self.length - cut, self._hints
        own = self.probes()
        return len(own & shorter.probes()) / len(own)


def _without(module: object, **constants: float):
    def measure(how):
        def switched_off(case: Case) -> float:
            with patch.multiple(module, **constants) if constants else nullcontext():
                return how(case)

        return switched_off

    return measure


def _cold(case: Case) -> float:
    return case.seconds()


def _warm(case: Case) -> float:
    return case.seconds(stored=case.built_ahead)


_no_reverts, _no_sharing = _without(reverts, MOST_TRIALS=0), _without(costs, _LEEWAY=0)
MEASURES = {
    "baseline": Case.baseline,
    "cold": _cold,
    "cold, may stop at a suspect": lambda case: case.seconds(spec=UP_TO_A_SUSPECT),
    "cold, flags alone (halving)": lambda case: case.baseline(CULPRIT),
    "cold, search alone (baseline's flags)": lambda case: case.seconds(flags=BASELINE),
    "cold, no weights": lambda case: case.seconds(case.hints("none")),
    "cold, tool and triple as the only clues": lambda case: case.seconds(case.hints("tool")),
    "cold, tool, triple and the guilty pass": lambda case: case.seconds(case.hints("pass")),
    "cold, no prices (so no trial reverts)": lambda case: case.seconds(replace(case.hints(), units=0)),
    "cold, no trial reverts": _no_reverts(_cold),
    "warm": _warm,
    "warm, no weights": lambda case: case.seconds(case.hints("none"), stored=case.built_ahead),
    "warm, no prices (so no trial reverts)": lambda case: case.seconds(
        replace(case.hints(), units=0), stored=case.built_ahead
    ),
    "warm, no trial reverts": _no_reverts(_warm),
    "covered": lambda case: case.seconds(stored=tuple(range(case.good, case.bad + 1))),
    "halving": lambda case: len(git_bisect(case.good, case.bad, case.culprit)),
    "probes": lambda case: len(case.probes()),
    "probes, tool and triple as the only clues": lambda case: len(case.probes("tool")),
    "probes, tool, triple and the guilty pass": lambda case: len(case.probes("pass")),
    "probes, wrong clues": lambda case: len(case.probes("wrong")),
    "probes, a right suspect": lambda case: len(case.probes(suspects=[case.culprit])),
    "probes, a wrong suspect": lambda case: len(
        case.probes(suspects=[case.good + 1 + (case.culprit - case.good + case.length // 3) % case.length])
    ),
    "probes, no shared commits": _no_sharing(lambda case: len(case.probes())),
    "one node": lambda case: case.rounds(1),
    "rounds, four nodes": lambda case: case.rounds(4),
    "builds, four nodes": lambda case: case.builds_begun(4),
    "builds, sixteen nodes": lambda case: case.builds_begun(16),
    "shared": Case.in_common,
    "shared, lever off": _no_sharing(Case.in_common),
    "ahead": Case.ahead,
    "upkeep": Case.upkeep,
}
# A row's first word -> what it is held against, and whether more is better.
_AGAINST = {
    "cold": ("baseline", True),
    "warm": ("baseline", True),
    "covered": ("baseline", True),
    "probes": ("halving", False),
    "rounds": ("one node", False),
    "builds": ("one node", False),
}
_SUMMARY = {
    "probe_ratio": "probes",
    "cold_speedup": "cold",
    "cold_speedup_to_a_suspect": "cold, may stop at a suspect",
    "warm_speedup": "warm",
    "covered_speedup": "covered",
}


def measure(folder: Path, number: int, names: list[str]) -> dict[tuple[str, int], float]:
    history = _history(folder)
    cases = [Case(history, history.regressions[number], length) for length in LENGTHS]
    with judging_once():
        return {(name, case.length): MEASURES[name](case) for case in cases for name in names}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="rows that start with these words")
    parser.add_argument("--first-half", action="store_true", help="for tuning")
    parser.add_argument("--with-pass", action="store_true", help="only regressions whose guilty pass is known")
    parser.add_argument("--processes", type=int, default=min(len(os.sched_getaffinity(0)), 4))
    options = parser.parse_args()
    history = _history(options.history)
    headline = ["baseline", "halving", "one node", "upkeep", *_SUMMARY.values()]
    names = [name for name in MEASURES if name in headline or name.startswith(tuple(options.only))]
    numbers = [n for n, r in enumerate(history.regressions) if history.in_first_half(r) or not options.first_half]
    numbers = [n for n in numbers if history.regressions[n].only_pass or not options.with_pass]
    with ProcessPoolExecutor(options.processes) as pool:
        results = list(
            pool.map(measure, [options.history] * len(numbers), numbers, [names] * len(numbers), chunksize=4)
        )
    halves = defaultdict(list)
    for number, result in zip(numbers, results, strict=True):
        halves[history.in_first_half(history.regressions[number])].append(result)

    def average(name: str, length: int, among: list[dict] = results) -> float:
        return mean(result[name, length] for result in among)

    def figure(name: str, among: list[dict] = results) -> float:
        against, more_is_better = _AGAINST[name.partition(",")[0]]
        ratio = geometric_mean(average(name, n, among) / average(against, n, among) for n in LENGTHS)
        return round(1 / ratio if more_is_better else ratio, 2)

    print(f"{len(results)} regressions. Weights were fitted on the {len(halves[True])} in the history's first half.")
    print("cold, warm, covered: CPU seconds a job, and the speed-up.")
    print("probes, rounds, builds: a job's count, and the ratio. shared: probes in common with a like job.")
    print("ahead, upkeep: CPU seconds for each commit of history, to keep jobs warm or covered.")
    print(f"Measured: baseline {BASELINE}, Culprit {CULPRIT}.")
    print(
        f"Assumed: a revert applies at the rates {np.round(reverts.APPLIES, 2)} below the ages {reverts.AGES} and"
        f" beyond, compiles at {pricing.REVERT_COMPILES}, and cures at {pricing.REVERT_CURES_IF_GUILTY} if it is the"
        f" culprit's, else at {pricing.REVERT_CURES_IF_INNOCENT}.\n"
    )
    print(
        "| Commits |", " | ".join(f"{n:,}" for n in LENGTHS), "| All | First half | Second half |\n" + "|---" * 7 + "|"
    )
    for name in names:
        cells = [f"{value:,.0f}" if (value := average(name, n)) > 100 else f"{value:.2f}" for n in LENGTHS]
        groups = (results, halves[True], halves[False])
        cells += [
            f"{figure(name, among):.2f}" if among and name.partition(",")[0] in _AGAINST else "" for among in groups
        ]
        print(f"| {name} |", " | ".join(cells), "|")
    upkeep = round(mean(average("upkeep", length) for length in LENGTHS), 1)
    print(json.dumps({key: figure(name) for key, name in _SUMMARY.items()} | {"upkeep_cpu_seconds": upkeep}))


if __name__ == "__main__":
    main()

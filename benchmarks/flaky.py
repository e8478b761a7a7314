"""Accuracy, stated confidence and cost on flaky failures, beside git-bayesect if that is installed."""

import argparse
import importlib.util
import random
from collections.abc import Callable
from statistics import mean
from typing import NamedTuple

import numpy as np

from tests.support.simulation import index_of, simulate


class Answer(NamedTuple):
    index: int | None
    confidence: float
    builds: int
    runs: int


def culprit(length: int, fails: Callable[[int], bool]) -> Answer:
    conclusion, cost, *_ = simulate(length, lambda index: "bad" if fails(index) else "good")
    return Answer(conclusion.commit and index_of(conclusion.commit), conclusion.confidence, cost.builds, cost.runs)


def bayesect(length: int, fails: Callable[[int], bool]) -> Answer:
    """Told that old commits never fail, with up to 10 runs per build. It takes both ends on trust."""
    from git_bayesect import Bisector

    bisector = Bisector(np.ones(length - 1), alpha_old=1e-6, beta_old=1)
    built, runs = set(), 0
    while bisector.distribution.max() < 0.95 and runs < 2000:
        age = bisector.select()  # it counts from the newest commit
        built.add(age)
        for _ in range(10):
            runs += 1
            bisector.record(age, failed := fails(length - 1 - age))
            if failed:
                break
    return Answer(length - 1 - int(bisector.distribution.argmax()), bisector.distribution.max(), len(built), runs)


def trial(method: Callable, seed: int, length: int, rate: float) -> tuple[Answer, int]:
    planted = random.Random(seed).randrange(1, length)
    streams = {}  # one per commit, so that all methods meet the same luck

    def fails(index: int) -> bool:
        return index >= planted and streams.setdefault(index, random.Random(f"{seed}/{index}")).random() < rate

    return method(length, fails), planted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--commits", type=int, default=1024)
    parser.add_argument("--rates", type=float, nargs="+", default=[1, 0.5, 0.3, 0.1])
    options = parser.parse_args()
    methods = [culprit, bayesect] if importlib.util.find_spec("git_bayesect") else [culprit]
    print("| Bad commits fail | Method | Right | Wrong | No commit named | Stated confidence | Builds | Runs |")
    print("|---" * 8 + "|")
    for rate in options.rates:
        for method in methods:
            trials = [trial(method, seed, options.commits, rate) for seed in range(options.seeds)]
            named = [answer for answer, _ in trials if answer.index is not None]
            right = sum(answer.index == planted for answer, planted in trials)
            print(
                f"| {rate:.0%} | {method.__name__} | {right} | {len(named) - right} | {len(trials) - len(named)} "
                f"| {mean(a.confidence for a in named):.1%} | {mean(a.builds for a, _ in trials):.1f} "
                f"| {mean(a.runs for a, _ in trials):.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

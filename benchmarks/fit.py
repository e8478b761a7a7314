"""Fits the constants in app/planner/ordering/clues.py to the first half of a history, by maximum likelihood."""

import argparse
from pathlib import Path

import numpy as np

from app.planner.ordering.clues import SHARES, TRAITS, Clues, features
from benchmarks.llvm_history import History

_LENGTH = 1000
# So few regressions show none of the rare cases, which must stay cheap all the same.
_LOWEST_TRAIT, _MOST_SHARED = -4.0, 0.85


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", type=Path)
    history, cases = History(parser.parse_args().history), []
    # Those without a command still show what kind of commit breaks things.
    for regression in filter(history.in_first_half, history.without_command):
        good, bad = history.around(regression, _LENGTH)
        cases.append((features(history.changes[good + 1 : bad + 1], Clues(), set()), regression.culprit - good - 1))
    for regression in filter(history.in_first_half, history.regressions):
        good, bad = history.around(regression, _LENGTH)
        built_from = history.recorded(good, bad, regression.backend).reaches.keys()
        found = features(history.changes[good + 1 : bad + 1], regression.clues(), built_from)
        cases.append((found, regression.culprit - good - 1))

    def bits(values: np.ndarray) -> float:
        traits, shares = values[: len(TRAITS)], values[len(TRAITS) :]
        if traits.min() < _LOWEST_TRAIT or shares.min() < 0.02 or shares.sum() > _MOST_SHARED + 1e-9:
            return np.inf
        weights = ((found.likelihood(traits, shares), culprit) for found, culprit in cases)
        return float(np.mean([np.log2(each.sum() / each[culprit]) for each, culprit in weights]))

    values = np.array([0.0] * len(TRAITS) + [0.2] * len(SHARES))
    units = np.diag([0.1] * len(TRAITS) + [0.01] * len(SHARES))
    trades = [one - another for one in units[len(TRAITS) :] for another in units[len(TRAITS) :]]
    for size in (5, 1):
        while bits(best := min((values + size * step for step in (*units, *-units, *trades)), key=bits)) < bits(values):
            values = best
    print(dict(zip([*TRAITS, *SHARES], values.round(2).tolist(), strict=True)))
    print(f"{bits(values):.2f} bits to find the culprit among {_LENGTH} commits, over {len(cases)} regressions")


if __name__ == "__main__":
    main()

"""The planner in seeded worlds where much goes wrong: `python -m benchmarks.soundness [--seeds N] [--only KIND]`.

Every verdict, range, commit and "fixed in" is held against the world's truth. Where the failure is flaky, a false one
is counted apart, as luck.
"""

import argparse
import sys
from collections import Counter

from tests.support.worlds.seeds import KINDS, world_of


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--only", choices=KINDS, help="One kind of world, in the place of each in turn.")
    options = parser.parse_args()
    endings, counts = Counter[str](), Counter[str]()
    for seed in range(options.first, options.first + options.seeds):
        outcome, falsehoods = (world := KINDS.get(options.only, world_of)(seed)).play()
        said = outcome.conclusion.summary if outcome.conclusion else outcome.error.message
        endings[outcome.conclusion.kind if outcome.conclusion else "error"] += 1
        counts.update(flaky=world.is_flaky, regressions="A regression" in said, fixes="Fixed in" in said)
        if outcome.conclusion and outcome.conclusion.cause:
            counts[f"cause: {outcome.conclusion.cause}"] += 1
        counts["unlucky" if world.is_flaky else "false"] += bool(falsehoods)
        if falsehoods:
            print(f"Seed {seed}{', flaky' if world.is_flaky else ''}: {'; '.join(falsehoods)}. {said}", flush=True)
    print(f"All {options.seeds} jobs ended: {dict(endings)}\n{dict(counts)}")
    return int(counts["false"] > 0)


if __name__ == "__main__":
    sys.exit(main())

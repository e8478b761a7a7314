"""Building ahead: one commit of each block, so that a later job has only a short stretch left to build in."""

import numpy as np
from pydantic import Field

from app.domain.hints import Masks, share
from app.domain.model import Typed
from app.domain.result import Conclusion
from app.domain.snapshot import Action, ListCommits, Probe, Snapshot, Weigh

_TRIES_PER_BLOCK = 3
_OFF_CENTRE = 0.75  # the price of leaving the middle of a block, which makes the gaps uneven


class Grid(Typed):
    commits: int = Field(4096, ge=2, le=100_000)
    """How many of trunk's newest commits it covers."""
    every: int = Field(64, ge=2, le=4096)

    def start(self, length: int) -> int:
        """Where it starts in a whole history. Blocks are counted from the old end, so they stay put as trunk grows."""
        return max(length - self.commits, 0) // self.every * self.every


def ranked_blocks(masks: Masks, every: int) -> list[list[int]]:
    """Each whole block's positions. First comes the one whose objects most of the commits around it can use."""
    distance, unions = np.zeros(len(masks)), np.zeros_like(masks)
    for step in range(1, min(every // 2 + 1, len(masks))):
        unions = unions[:-1] | masks[step:]
        apart = share(unions)
        distance += np.pad(apart, (0, step), constant_values=1) + np.pad(apart, (step, 0), constant_values=1)
    blocks = distance[: len(masks) // every * every].reshape(-1, every)
    off_centre = np.abs(np.arange(every) - every // 2) / every
    ranks = np.argsort(blocks + off_centre * every * _OFF_CENTRE, axis=1, kind="stable")
    return [[number * every + offset for offset in block] for number, block in enumerate(ranks.tolist())]


def plan_grid(snapshot: Snapshot, grid: Grid) -> Action:
    """Newest first. A block that holds any job's stored build needs no other."""
    line, hints = snapshot.line, snapshot.hints
    if line is None:
        return ListCommits(None, snapshot.ends.tip)
    # A first build tells what the files depend on, and so where the others are best placed.
    if hints is None and any(commit in line.position for commit in snapshot.builds):
        return Weigh(line.commits[-1])
    masks = hints.masks if hints and hints.units else np.zeros((len(line), 2), np.uint64)
    wanted = []
    for block in reversed(ranked_blocks(masks, grid.every)):
        commits = [line.commits[position] for position in block]
        broken = [commit for commit in commits if snapshot.unbuildable(commit)]
        # A build that the store has let go is not made again: a full store would be filled for ever.
        if len(broken) < _TRIES_PER_BLOCK and not any(c in snapshot.builds and c not in broken for c in commits):
            wanted += [Probe(commit) for commit in commits if commit not in broken][:1]
    if wanted:
        return wanted[: snapshot.slots if hints else 1]
    cost = snapshot.spent
    summary = f"Built {cost.builds} commits ahead, in {cost.build_cpu_seconds:.0f} CPU seconds."
    return Conclusion(kind="inconclusive", summary=summary)

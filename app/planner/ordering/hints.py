"""All that orders a job's probes, worked out once: how likely each commit is, and what it makes the build compile."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from app.model.value import Value
from app.planner.commits.belief import Weights
from app.planner.ordering.clues import Change, Clues, likelihood

Masks = NDArray[np.uint64]
# Prices are estimated from this many of the build's files, one bit each.
SAMPLE, _WORDS = 128, 2


class Dependencies(Value):
    """From a real build."""

    units: int = 0
    """How many files it compiles."""
    reaches: dict[str, int] = {}
    """Each file of the tree that it read -> the sampled units that a change to that file compiles again."""

    @classmethod
    def sample(cls, reads: Sequence[Sequence[str]]) -> Self:
        """`reads` holds the files that each unit reads."""
        reaches = dict.fromkeys((path for paths in reads for path in paths), 0)
        for bit in range(SAMPLE if reads else 0):
            for path in reads[bit * len(reads) // SAMPLE]:
                reaches[path] |= 1 << bit
        return cls(units=len(reads), reaches=reaches)


@dataclass(frozen=True)
class Hints:
    """Row k is about the change between the positions k - 1 and k. With no rows, nothing is known."""

    likelihood: Weights = field(default_factory=lambda: np.ones(0))
    masks: Masks = field(default_factory=lambda: np.zeros((0, _WORDS), np.uint64))
    units: int = 0

    @classmethod
    def of(cls, changes: Sequence[Change], clues: Clues, dependencies: Dependencies) -> Self:
        """`changes` starts with the one from position 0 to position 1."""
        weights = likelihood(changes, clues, dependencies.reaches.keys())
        return cls(np.append(1, weights), masks_of(changes, dependencies), dependencies.units)

    def pack(self) -> bytes:
        np.savez(packed := io.BytesIO(), likelihood=self.likelihood, masks=self.masks, units=self.units)
        return packed.getvalue()

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        arrays = np.load(io.BytesIO(packed))
        return cls(arrays["likelihood"], arrays["masks"], int(arrays["units"]))


def masks_of(changes: Sequence[Change], dependencies: Dependencies) -> Masks:
    masks = [(1 << SAMPLE) - 1]  # nothing is compiled before position 0
    for change in changes:
        masks.append(0)
        for path in change.paths:
            masks[-1] |= dependencies.reaches.get(path, 0)
    return np.frombuffer(b"".join(mask.to_bytes(8 * _WORDS) for mask in masks), np.uint64).reshape(-1, _WORDS)


def share(masks: Masks) -> Weights:
    """Of all units, for each mask."""
    counts = np.bitwise_count(masks)
    shares: Weights = (counts[..., 0] + counts[..., 1]) / SAMPLE
    return shares

"""A run, with what made it."""

from typing import NamedTuple

from app.model.gpu.equipment import GpuMake
from app.model.run import Run
from app.model.targets import Target
from app.model.value import Value


class Provenance(Value):
    """What made a run."""

    toolchain: str
    """A build's digest, or a release's version."""
    configuration: str
    """The key of the recipe that the toolchain was built or installed for."""
    node: str
    gpu: GpuMake | None = None
    tests: str | None = None
    """A digest of the revision's own copy, where the job runs tests of the tree."""


class Observation(NamedTuple):
    target: Target
    run: Run
    provenance: Provenance
    inherited: bool = False
    """An earlier job made it."""

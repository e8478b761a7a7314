"""What a worker is given, and what it can report."""

from dataclasses import dataclass
from typing import Literal

from app.model.builds.recipe import Recipe
from app.model.gpu.equipment import GpuMake
from app.model.history import CommitInfo, Ends, Inside, Line
from app.model.result import Explanation, OneFile, Reduction
from app.model.run import Run
from app.model.setup import Setup
from app.model.spec import JobSpec
from app.model.usage import Usage
from app.planner.goals.build_ahead import Coverage
from app.planner.ordering.hints import Hints
from app.planner.tasks import Task


@dataclass(frozen=True)
class Lease:
    job_id: str
    task_id: int
    token: str


@dataclass(frozen=True)
class Assignment:
    lease: Lease
    task: Task
    spec: JobSpec
    local_repo: str | None
    ends: Ends | None
    recipe: Recipe | None
    coverage: Coverage | None
    usage: Usage


@dataclass(frozen=True)
class Fetched:
    commit: str
    archive: bytes


@dataclass(frozen=True)
class Isolated:
    one_file: OneFile
    files: dict[str, bytes]


@dataclass(frozen=True)
class Prepared:
    setup: Setup
    ends: Ends | None = None


@dataclass(frozen=True)
class Listed:
    line: Line


@dataclass(frozen=True)
class Opened:
    inside: Inside
    hints: Hints


@dataclass(frozen=True)
class Weighed:
    hints: Hints


@dataclass(frozen=True)
class BuildEnded:
    digest: str | None
    """None if the target does not build."""
    store: str
    series: str | None = None
    instructions: str | None = None
    """Those that the node followed, which an upgrade may have changed since the job began."""
    output: str = ""
    cpu_seconds: float = 0
    cache_hits: int = 0
    cache_misses: int = 0


@dataclass(frozen=True)
class Ran:
    runs: list[Run]
    toolchain: str
    gpu: GpuMake | None
    tests: str | None = None


@dataclass(frozen=True)
class Explained:
    explanation: Explanation
    files: dict[str, bytes]


@dataclass(frozen=True)
class Reduced:
    reduction: Reduction
    files: dict[str, bytes]


@dataclass(frozen=True)
class Described:
    commits: tuple[CommitInfo, ...]


@dataclass(frozen=True)
class BuildLost:
    """The stored build is gone or damaged."""

    digest: str


@dataclass(frozen=True)
class Conflicted:
    """The tree cannot be made."""

    reason: str


@dataclass(frozen=True)
class Failed:
    fault: Literal["input", "machine"]
    message: str
    field: str | None = None


@dataclass(frozen=True)
class HandedBack:
    """The worker is stopping. This costs no attempt."""


Outcome = (
    Fetched | Isolated | Prepared | Listed | Opened | Weighed | BuildEnded | Ran | Explained | Reduced | Described
    | BuildLost | Conflicted | Failed | HandedBack
)  # fmt: skip

"""The planner's input: all that is known about a job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from app.model.builds.attempts import BuildAttempt
from app.model.builds.recipe import Recipe
from app.model.evidence import Observation
from app.model.history import CommitInfo, Ends, Inside, Line
from app.model.nodes import NodeInfo
from app.model.result import Cost, Explanation, OneFile, Reduction
from app.model.setup import Setup
from app.model.spec import JobSpec
from app.model.targets import Archived, Target
from app.model.usage import Usage
from app.planner.ordering.hints import Hints
from app.planner.tasks import Candidate, GivenUp


class Timing(NamedTuple):
    seconds: float
    compiled: int


@dataclass(frozen=True)
class Facts:
    """About one reproducer."""

    setup: Setup | None = None
    refusal: GivenUp | None = None
    """Why it has no setup."""
    observations: Sequence[Observation] = ()
    """Oldest first."""
    given_up: Mapping[Target, GivenUp] = field(default_factory=dict)
    """Releases, sanitizers and derived trees that could not be had. The job goes on without them."""


@dataclass(frozen=True)
class Snapshot:
    spec: JobSpec
    by_reproducer: Mapping[str, Facts]
    is_choosing: bool = False
    """The job has candidates, and none is chosen yet."""
    has_source: bool = False
    known_usage: Usage = field(default_factory=Usage)
    """From the job that it continues."""
    one_file: OneFile | None = None
    candidate: Candidate | None = None
    """In a view of the job whose reproducer is not the job's own."""
    ends: Ends | None = None
    """Absent in a job that stops after the releases, and while the releases come before a clone."""
    line: Line | None = None
    opened: Mapping[str, tuple[Inside, Hints]] = field(default_factory=dict)
    """By merge."""
    known_good: str | None = None
    """A commit outside the range that an earlier job found good. It shows the right output or number."""
    builds: Sequence[BuildAttempt] = ()
    """Oldest first: all that could run this job, whichever job made them."""
    kept_up: Mapping[str, Recipe] = field(default_factory=dict)
    """By configuration: those in which a live node keeps every commit built."""
    in_flight: frozenset[Target] = frozenset()
    """Being built or run in the job's own configuration."""
    described: Mapping[str, CommitInfo] = field(default_factory=dict)
    explanation: Explanation | None = None
    reduction: Reduction | None = None
    spent: Cost = field(default_factory=Cost)
    hours: float = 0
    hints: Hints | None = field(default_factory=Hints)
    """None until a worker has weighed the commits."""
    nodes: Sequence[NodeInfo] = ()
    """The live ones that work for this job."""
    slots: int = 1
    """How many of them may build for it at once."""
    timings: Sequence[Timing] = ()
    """Of this job's builds."""

    @cached_property
    def facts(self) -> Facts:
        return self.by_reproducer.get(self.spec.reproducer.key, Facts())

    @property
    def setup(self) -> Setup:
        assert self.facts.setup
        return self.facts.setup

    @property
    def recipe(self) -> Recipe:
        return self.setup.recipe

    @cached_property
    def archived(self) -> list[Archived]:
        """Those on the line, in its order."""
        named = {*self.setup.archived_commits}
        lengths = {*map(len, named)}
        commits = self.line.commits if self.line and named else ()
        return [Archived(commit) for commit in commits if any(commit[:length] in named for length in lengths)]

    @cached_property
    def configuration(self) -> str:
        """The job's own."""
        return self.recipe.key

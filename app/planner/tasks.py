"""All that a worker can be asked to do, and which nodes can do it."""

from collections.abc import Hashable, Sequence
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from app.criteria.by_failure import ByFailure
from app.criteria.failure import Failure
from app.criteria.kinds import AnyCriterion
from app.model.builds.recipe import BuildTools, Recipe
from app.model.nodes import NodeInfo, Requirements
from app.model.reproducer import Reproducer
from app.model.result import Fault
from app.model.spec import JobSpec
from app.model.targets import Target, Tree
from app.model.usage import Usage
from app.model.value import Value


class FetchSource(Value):
    kind: Literal["fetch"] = "fetch"


class ResolveRevisions(Value):
    """Prepares a job that goes on to a commit. If that takes a clone, it gives the releases first, and comes again."""

    kind: Literal["resolve"] = "resolve"
    usage: Usage = Usage()


class ListReleases(Value):
    """Sets a reproducer up for the prebuilt releases. It needs no clone."""

    kind: Literal["releases"] = "releases"
    reproducer: Reproducer | None = None
    """If it is only a candidate so far."""
    usage: Usage = Usage()


class ListCommits(Value):
    kind: Literal["list"] = "list"
    older: str | None
    newer: str


class OpenMerge(Value):
    """List what a merge brought, and work out the hints for those commits."""

    kind: Literal["open"] = "open"
    merges: tuple[str, ...]
    """The merge, after those that brought it."""
    failing: str
    """The key of a tree that has shown the failure."""


class WeighCommits(Value):
    """Work out the hints, from what a failing commit's runs printed."""

    kind: Literal["weigh"] = "weigh"
    failing: str
    """The key of its tree."""


class BuildTarget(Value):
    kind: Literal["build"] = "build"
    target: Annotated[Tree, Field(discriminator="kind")]
    build_tools: BuildTools
    recipe: Recipe | None = None
    """If it is not the job's own, but one whose other commits are stored."""
    release: str | None = None
    """The version that the commit is, if its build is to serve as that release."""
    on: Requirements = Requirements()
    """Of the node that is to run it afterwards."""
    avoid: tuple[str, ...] = ()
    """Nodes that take it only if no other can."""
    warm: tuple[str, ...] = ()
    """Nodes that have a workspace for it, the nearest first."""


class Candidate(Value):
    """A reproducer other than the job's own: one that it has yet to choose, or its one-file job."""

    reproducer: Reproducer
    recipe: Recipe
    files: tuple[str, ...] = ()
    """Among the job's artifacts. They take the place of the job's own files."""


class OnToolchain(Value):
    """What a task needs to run the reproducer."""

    target: Target
    configuration: str
    on: Requirements = Requirements()
    digest: str | None = None
    """Of the stored build. A release has none."""
    candidate: Candidate | None = None
    with_assertions: bool = False
    """For a release, which may be on offer both ways."""
    lacking_gpu: str | None = None
    """The step `run` needs this, and is left out."""

    @property
    def digests(self) -> set[str]:
        return {self.digest} if self.digest else set()


class RunTarget(OnToolchain):
    kind: Literal["run"] = "run"
    times: int
    patience: int = 1
    """Multiplies the job's time limit."""


class OnFailing(OnToolchain):
    """For a task that runs the reproducer many times, with changes, and must see whether it still fails."""

    seconds: float
    criterion: AnyCriterion = Field(ByFailure(), discriminator="kind")
    failure: Failure | None = None
    run_seconds: float = 0


class FindPass(OnFailing):
    kind: Literal["explain"] = "explain"


class ReduceInput(OnFailing):
    kind: Literal["reduce"] = "reduce"
    good: OnToolchain | None = None

    @property
    def digests(self) -> set[str]:
        return super().digests | (self.good.digests if self.good else set())


class MakeOneFile(OnFailing):
    kind: Literal["isolate"] = "isolate"
    good: OnToolchain | None = None
    """A release that the file must pass on."""


class DescribeCommits(Value):
    kind: Literal["describe"] = "describe"
    commits: tuple[str, ...]


Task = Annotated[
    FetchSource
    | ResolveRevisions
    | ListReleases
    | ListCommits
    | OpenMerge
    | WeighCommits
    | BuildTarget
    | RunTarget
    | FindPass
    | ReduceInput
    | MakeOneFile
    | DescribeCommits,
    Field(discriminator="kind"),
]


class GivenUp(NamedTuple):
    fault: Fault
    message: str
    field: str | None = None


def reproducer_of(task: Task, spec: JobSpec) -> Reproducer:
    if isinstance(task, OnToolchain) and task.candidate:
        return task.candidate.reproducer
    return (task.reproducer if isinstance(task, ListReleases) else None) or spec.reproducer


def purpose_of(task: Task) -> Hashable:
    """A task that is under way goes on for as long as one of the same purpose is wanted."""
    match task:
        case BuildTarget():
            return task.kind, task.target, task.recipe
        case OnToolchain():
            return task.kind, task.target, task.configuration, task.candidate
    return task


def takers(task: Task, nodes: Sequence[NodeInfo]) -> list[NodeInfo]:
    match task:
        case OnToolchain():
            return [node for node in nodes if task.on.met_by(node)]
        case BuildTarget():
            able = [node for node in builders(task.on, nodes) if node.build_tools == task.build_tools]
            return [node for node in able if node.id not in task.avoid] or able
    return list(nodes)


def builders(on: Requirements, nodes: Sequence[NodeInfo]) -> list[NodeInfo]:
    """A node without a GPU can build for one that shares its store."""
    stores = {node.store for node in nodes if on.met_by(node)}
    return [node for node in nodes if node.store in stores]


def is_stranded(task: Task, nodes: Sequence[NodeInfo]) -> bool:
    """It was planned for nodes that have gone, and others could go on with the job."""
    if not isinstance(task, BuildTarget | OnToolchain) or takers(task, nodes):
        return False
    return any(map(task.on.unpinned.met_by, nodes))

"""The one model of a job's result, which the API, the pages, the terminal and Slack all show."""

from datetime import datetime
from typing import Literal, Self

from pydantic import ConfigDict, Field

from app.model.gpu.equipment import Placement
from app.model.history import Carried, CommitInfo
from app.model.run import Verdict
from app.model.spec import JobSpec, Only
from app.model.targets import Target
from app.model.value import Value

State = Literal["queued", "running", "finished", "cancelled", "failed"]
Kind = Literal[
    "culprit", "range", "not_reproduced", "no_good_revision", "inconclusive", "releases", "explained", "reduced",
    "suspect",
]  # fmt: skip
RevertOutcome = Literal["cures", "does_not_cure", "conflicts", "untestable"]
# Of a change inside a merge: the commit makes it unmerged too; or only with the fork's side; or the merge itself does.
Cause = Literal["upstream", "with_fork", "merge"]
# Why a task gave no result. Only a fault of the machine is tried again.
Fault = Literal["input", "machine", "unbuildable", "conflict", "build_lost"]
DeliveryState = Literal["pending", "sent", "failed", "dropped"]
OPEN_STATES = ("queued", "running")
_BRIEF_CANDIDATES = 100


class Conclusion(Value):
    kind: Kind
    summary: str
    commit: str | None = None
    candidates: tuple[str, ...] = ()
    """Oldest first. A brief result leaves them out if there are more than 100."""
    candidate_count: int = Field(default_factory=lambda fields: len(fields.get("candidates", ())))
    confidence: float = 0.0
    """The probability that the change is among the candidates."""
    good: str | None = None
    bad: str | None = None
    """With `good`, the tested commits on either side of the change; or the releases, where `kind` says so.
    For a change inside a merge, they are the outermost merge and its first parent."""
    good_tree: str | None = None
    bad_tree: str | None = None
    """With `good_tree`, just what was built on either side, as the `subject` of a step names it."""
    merges: tuple[str, ...] = ()
    """The merges that brought the culprit in, outermost first. Empty on the first-parent line."""
    cause: Cause | None = None
    """For a change inside a merge, where runs have shown whose it is."""
    carried: Carried = Carried()
    """What was reverted in, or applied to, each commit before it was built."""
    to_carry: Carried | None = None
    """What would let a resumed job pass the commits that could not be judged."""
    other_tests: tuple[str, ...] = ()
    """Tests that fail at the bad end but still pass at the culprit, and so have another cause."""
    commits: tuple[CommitInfo, ...] = ()
    """The culprit, or the two edges of a range."""
    output: str | None = None
    """What the failing revision printed, or the one that should have failed."""
    good_output: str | None = None
    revert: RevertOutcome | None = None
    """What reverting the culprit does to the bad end."""
    fixed_in: str | None = None
    """A newer release that no longer fails."""
    notes: tuple[str, ...] = ()
    advice: str | None = None
    repeat: str | None = None
    """A command that repeats the result."""

    @property
    def has_commits(self) -> bool:
        """As `good` and `bad`."""
        return self.kind != "releases"

    @property
    def brief(self) -> Self:
        return self.model_copy(update={"candidates": ()}) if self.candidate_count > _BRIEF_CANDIDATES else self


class ReleaseVerdict(Value):
    version: str
    verdict: Verdict
    assertions: bool = False
    """Whether that toolchain has them."""
    reason: str = ""
    output: str = ""
    """What it printed in a run with that verdict. Long output keeps its ends and its telling lines."""


class CommitVerdict(Value):
    commit: str
    tree: str = Field(default_factory=lambda fields: fields.get("commit", ""))
    """What was built for it, as the `subject` of a step names it."""
    position: int | None
    """In the range, counted from its good side."""
    verdict: Verdict
    runs: int = 0
    failures: int = 0
    reason: str = ""
    overruled: bool = False


class Suspect(Value):
    """Reverting `commit` on the failing commit `base` cured the failure. That does not make it the first bad one."""

    commit: str
    base: str
    merged: bool = False
    """Both lie inside a merge, and `base` was merged before it was built."""


class MergeProgress(Value):
    """The search among the commits that a merge brought. The fields mean the same as in `Progress`."""

    commit: str
    commits: int
    window: tuple[int, int]
    verdicts: tuple[CommitVerdict, ...] = ()


class FirstBuild(Value):
    """What it costs on a node that has built nothing like it."""

    cpu_seconds: float
    optimized_by_default: bool
    """For a time-out or a large input. `build.optimize = false` would make it a third."""


class Progress(Value):
    failure: str | None = None
    """What counts as bad: the job's rules, or what was learned."""
    commits: int | None = None
    window: tuple[int, int] | None = None
    """The change lies after the first of these positions, up to the second."""
    commits_left: int | None = None
    """This and the next two are about the last of `merges`, if there is one."""
    builds_left: int | None = None
    seconds_left: float | None = None
    verdicts: tuple[CommitVerdict, ...] = ()
    merges: tuple[MergeProgress, ...] = ()
    """Those that the search has entered, outermost first."""
    suspect: Suspect | None = None
    first_build: FirstBuild | None = None
    """While it waits or runs."""

    @property
    def searched(self) -> int:
        """Of how many commits `commits_left` are left."""
        return (self.merges[-1].commits if self.merges else self.commits or 1) - 1


class Trial(Value):
    """How a job with a `symptom` chose among its readings."""

    readings: int
    runs: int
    """Of those that were not kept."""
    shown_on: str | None
    """A release on which the reading that was kept showed the symptom."""
    notes: tuple[str, ...] = ()
    replaced: bool = False
    """The job's command was no guess, and another reading has taken its place."""


class Explanation(Value):
    """The pass after which the failure shows, or why none is named."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    pass_name: str | None = Field(None, alias="pass")
    """As that toolchain prints it."""
    function: str | None = None
    summary: str
    on: Target
    limit: int | None = None
    """The `-opt-bisect-limit` of that process, from which on it fails."""
    side: Literal["host", "device"] | None = None
    diff: str | None = None
    opt: str | None = None
    """A command that was seen to do the same to before.ll."""
    files: tuple[str, ...] = ()
    """Among the job's artifacts: the IR before and after."""
    out_of_time: bool = False


class Reduction(Value):
    """A smaller input, or why there is none."""

    summary: str
    on: Target
    against: Target | None = None
    """The good toolchain that it still passes on."""
    bytes_before: int | None = None
    bytes_after: int | None = None
    tests: int = 0
    command: str | None = None
    """The job's own, unless its source was turned into IR."""
    files: tuple[str, ...] = ()
    """Among the job's artifacts: a zip file of the smaller job."""
    is_final: bool = True

    @property
    def is_smaller(self) -> bool:
        return (self.bytes_after or 0) < (self.bytes_before or 0)


class OneFile(Value):
    """The compile or link that fails, taken out of a project. Without a `command`, none was found."""

    summary: str
    command: str | None = None
    files: tuple[str, ...] = ()
    """Among the job's artifacts."""


class FollowUp(Value):
    """A job that was started at this one's conclusion. Its answer is copied here."""

    id: str
    only: Only
    state: State


class Cost(Value):
    builds: int = 0
    reverts: int = 0
    """Further builds, each with one commit reverted."""
    runs: int = 0
    build_cpu_seconds: float = 0.0


class WorkStep(Value):
    """One of the job's tasks."""

    id: int
    kind: str
    subject: str
    target: Target | None = None
    """What is built or run."""
    title: str
    state: Literal["pending", "running", "done", "failed", "dropped"]
    node: str | None = None
    attempts: int = 0
    started_at: datetime | None = None
    seconds: float | None = None
    cpu_seconds: float | None = None
    cache_hits: int | None = None
    cache_misses: int | None = None
    note: str | None = None
    """The latest progress line while it runs; afterwards, what went wrong."""
    fault: Fault | None = None


class Wait(Value):
    """Why none of a job's tasks is running."""

    kind: Literal[
        "no_worker", "equipment", "retry", "other_build", "measuring_node", "busy_workers", "build_tools",
        "silent_worker", "draining_worker",
    ]  # fmt: skip
    detail: str = ""
    """The equipment that is lacking, the fault before the retry, the target being built, or the node."""
    place: int | None = None
    """In the queue for its workers, from 1. Another token's job, or a step that needs no build, may yet pass it."""


class Problem(Value):
    kind: Literal["input", "machine"]
    message: str
    field: str | None = None
    """The job's key that is at fault."""


class Delivery(Value):
    channel: str
    state: DeliveryState
    error: str | None = None


class JobSummary(Value):
    id: str
    title: str
    project: str
    state: State
    created_at: datetime
    finished_at: datetime | None = None
    kind: Kind | None = None
    commit: str | None = None
    headline: str | None = None
    find: Literal["regression", "fix"] = "regression"
    only: Only | None = None
    submitter: str | None = None


class JobResult(Value):
    id: str
    title: str
    state: State
    version: int
    """Grows with every change."""
    url: str | None = None
    created_at: datetime
    finished_at: datetime | None = None
    submitter: str | None = None
    """The name of the token that started it."""
    continues: str | None = None
    """The job whose evidence this one inherited."""
    spec: JobSpec
    """As submitted, or as its trial settled it."""
    trial: Trial | None = None
    files: tuple[str, ...] = ()
    conclusion: Conclusion | None = None
    explanation: Explanation | None = None
    reduction: Reduction | None = None
    one_file: OneFile | None = None
    follow_ups: tuple[FollowUp, ...] = ()
    error: Problem | None = None
    wait: Wait | None = None
    waiting_for: str | None = None
    """The same, in words."""
    placement: Placement = Placement()
    progress: Progress = Progress()
    releases: tuple[ReleaseVerdict, ...] = ()
    steps: tuple[WorkStep, ...] = ()
    cost: Cost = Cost()
    deliveries: tuple[Delivery, ...] = ()

    @property
    def awaits_answers(self) -> bool:
        return any(later.state in OPEN_STATES for later in self.follow_ups)

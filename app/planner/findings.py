"""What the goals find, as typed values. `app.report` puts them into words."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from app.criteria.criterion import Tally
from app.criteria.failure import Failure
from app.criteria.unlearned import EndName, NoCriterion
from app.model.builds.needs import Needs
from app.model.history import Carried, Inside
from app.model.result import Cause, Cost, Explanation, Reduction, ReleaseVerdict, RevertOutcome
from app.model.spec import JobSpec, Overrule
from app.model.targets import Target, Tree
from app.planner.pass_search import NoPass
from app.planner.reduction import Objection
from app.planner.tasks import GivenUp


@dataclass(frozen=True)
class Obstacle:
    """Why a commit has no verdict."""

    kind: Literal["skipped", "unbuildable", "conflict", "other"]
    detail: str = ""


@dataclass(frozen=True)
class Edge:
    """A commit on one side of the change, and what its verdict rests on."""

    commit: str
    tree: Tree
    tally: Tally
    overruled: Overrule | None
    measured: float | None
    output: str | None


@dataclass(frozen=True)
class Bracket:
    """Where the change lies."""

    candidates: tuple[str, ...]
    """Oldest first."""
    confidence: float = 0
    good: Edge | None = None
    bad: Edge | None = None
    fixed_in: str | None = None
    merges: tuple[str, ...] = ()
    """Those that it lies in, outermost first."""
    around: tuple[str, str] | None = None
    """The good and the bad commit on either side of the outermost."""
    resolutions: tuple[Inside, ...] = ()
    """Those of the merges whose resolutions of conflicts may have made the change, innermost first."""


@dataclass(frozen=True)
class Culprit:
    revert: RevertOutcome | None
    cause: Cause | Obstacle | None = None
    """For one that was found inside a merge. An obstacle is why the commit cannot be judged without the merge."""


@dataclass(frozen=True)
class Entangled:
    """One commit is left, but the verdict may change with a merge's resolution, which comes in with it."""

    cause: Cause | Obstacle | None


@dataclass(frozen=True)
class Suspected:
    """The job asked to stop at a trial revert that cures."""


@dataclass(frozen=True)
class Untestable:
    """The commits inside the bracket."""

    tried: int
    obstacles: tuple[Obstacle, ...]
    """At its two edges."""
    repair: str | None = None
    """The commit that ends the stretch, if it can be carried."""


@dataclass(frozen=True)
class NothingGood:
    why: Literal["other_branch", "good_end_fails", "not_fixed", "always_failed"] | Obstacle
    """An obstacle is that of the commits beyond the last one that fails."""
    repair: str | None = None


@dataclass(frozen=True)
class Withheld:
    doubt: Literal["identical", "creeps", "nearly_times_out", "not_in_alternation"]


@dataclass(frozen=True)
class Contradicted:
    commit: str
    tally: Tally


@dataclass(frozen=True)
class OverBudget:
    part: Literal["builds", "runs", "hours"]
    limit: float


Halt = Literal["cancelled", "failed"] | OverBudget


@dataclass(frozen=True)
class Stopped:
    halt: Halt
    good_seen: bool = False
    failing_release: str | None = None


@dataclass(frozen=True)
class NotReproduced:
    why: NoCriterion


@dataclass(frozen=True)
class Unbuildable:
    what: Literal["good_end", "bad_end", "range"]
    obstacle: Obstacle
    tried: int


@dataclass(frozen=True)
class NothingFails:
    """In a job with no bad end."""


class Stretch(NamedTuple):
    """Releases that fail, with none between them that passes."""

    last_good: str | None
    first_bad: str
    last_bad: str
    next_good: str | None


@dataclass(frozen=True)
class ReleasesJudged:
    rows: tuple[ReleaseVerdict, ...]
    asked: Stretch | None
    """The one that the answer is about. None if no release has shown the failure."""
    also_failing: tuple[Stretch, ...]
    fixed_in: str | None
    other_failures: Mapping[str, Failure]
    good: str | None
    bad: str | None
    """With `good`, the job's own ends."""
    likeliest: str | None
    """To show the failure."""
    printed: str | None
    """By that one."""
    has_passed: bool
    passing_tells_nothing: bool
    why_unshown: NoCriterion | None
    needs: Needs | None
    """Of a search for the commit, if the project is LLVM."""
    needs_assertions: bool


@dataclass(frozen=True)
class UndefinedBehaviour:
    report: str


@dataclass(frozen=True)
class JobsFault:
    """Every toolchain that was tried fails, in a way that a wrong command would."""

    failure: Failure
    toolchains: int


@dataclass(frozen=True)
class CallsNothing:
    """The job got through without any of LLVM's tools."""


@dataclass(frozen=True)
class Refused:
    """The job cannot be run at all."""

    cause: GivenUp


@dataclass(frozen=True)
class Answered:
    """In a job that only explains, or only reduces."""

    answer: Explanation | Reduction


@dataclass(frozen=True)
class BuiltAhead:
    cost: Cost


Mistake = JobsFault | CallsNothing | Refused
"""The job fails with an error, and has no conclusion."""
Reason = (
    Culprit | Entangled | Suspected | Untestable | NothingGood | Withheld | Contradicted | Stopped
    | NotReproduced | Unbuildable | NothingFails | ReleasesJudged | UndefinedBehaviour | Answered | BuiltAhead
    | Mistake
)  # fmt: skip


@dataclass(frozen=True)
class StandIn:
    """A commit that was tested in the place of an end."""

    end: EndName
    given: str
    used: str
    obstacle: Obstacle | None
    """None if the end is on another branch, which forks at the stand-in."""


@dataclass(frozen=True)
class FailsOnAnything:
    commit: str


@dataclass(frozen=True)
class GoneOnTrunk:
    tip: str


@dataclass(frozen=True)
class UnusedOverrule:
    commit: str


@dataclass(frozen=True)
class Alternated:
    node: str
    rounds: int


@dataclass(frozen=True)
class RicherBuilds:
    """The pair was decided on stored builds of another configuration, which holds all that this job needs."""

    needs: Needs
    own: Needs


@dataclass(frozen=True)
class GuessedGood:
    version: str
    bad: str


@dataclass(frozen=True)
class NotPrebuilt:
    end: str
    stand_in: str | None


@dataclass(frozen=True)
class OnOneFile:
    is_confirmed: bool
    """On the whole project."""


@dataclass(frozen=True)
class Unopened:
    """The culprit is a merge, and no commit inside it was tried."""

    why: Literal["shape", "overruled"]


@dataclass(frozen=True)
class OtherTests:
    """They fail at the bad end, and pass on the bad side of this change."""

    tests: tuple[str, ...]


Remark = (
    OnOneFile
    | Unopened
    | OtherTests
    | NotPrebuilt
    | StandIn
    | FailsOnAnything
    | GoneOnTrunk
    | UnusedOverrule
    | Alternated
    | RicherBuilds
    | GuessedGood
)


@dataclass(frozen=True)
class Finding:
    reason: Reason
    bracket: Bracket | None = None
    output: str | None = None
    """If it is not that of the bracket's bad edge."""
    remarks: tuple[Remark, ...] = ()
    unbuilt: tuple[str, ...] = ()
    """It would not hold if one of these commits built after all."""
    stand_in: StandIn | None = None
    """It is about the failure of this commit, which nothing shows to be that of the bad end."""
    carried: Carried = field(default_factory=Carried)

    @property
    def candidates(self) -> tuple[str, ...]:
        if not self.bracket or isinstance(self.reason, NothingGood):
            return ()
        resolving = (inside.merges[-1] for inside in self.bracket.resolutions)
        return tuple(dict.fromkeys([*self.bracket.candidates, *resolving]))

    @property
    def has_one_commit(self) -> bool:
        """The search got as far as any could."""
        return isinstance(self.reason, Culprit | Entangled | Suspected)

    @property
    def merges(self) -> tuple[str, ...]:
        """Those that brought the candidates in."""
        bracket = self.bracket or Bracket(())
        return tuple(merge for merge in bracket.merges if (merge,) != bracket.candidates)

    @property
    def outermost(self) -> tuple[str, ...]:
        """The first and the last commit of the range, and the merge whose resolution is the last candidate."""
        candidates = self.candidates
        last_in_range = self.bracket.candidates[-1:] if self.bracket and candidates else ()
        return tuple(dict.fromkeys(candidates[:1] + last_in_range + candidates[-1:]))

    @property
    def described(self) -> tuple[str, ...]:
        """The commits that the result tells more about."""
        return tuple(dict.fromkeys(self.outermost + self.merges))


Correction = Literal["invalid_input", "swapped", "good_fails", "bad_passes", "ends_differ"]


@dataclass(frozen=True)
class Choice:
    """Of one of a job's candidates."""

    spec: JobSpec
    is_own: bool
    """It is the job's first, but for `flags`."""
    tried: int
    runs_of_others: int
    shown_on: str | None
    flags: tuple[str, ...]
    corrections: tuple[Correction, ...]


@dataclass(frozen=True)
class Declined:
    """The pass is not looked for, or the input not reduced."""

    why: NoPass | Objection
    on: Target


Answer = Choice | Declined
"""A goal's own answer. It is stored, and the job goes on."""

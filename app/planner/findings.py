"""How a job can end, as typed reasons. `app.report` puts them into words."""

from dataclasses import dataclass
from typing import Literal

from app.criteria.criteria import Tally
from app.criteria.learning import EndName, NoCriterion
from app.model.builds.needs import Needs
from app.model.result import Cost, Explanation, Reduction, ReleaseVerdict, RevertOutcome
from app.model.spec import Overrule


@dataclass(frozen=True)
class Obstacle:
    """Why a commit has no verdict."""

    kind: Literal["skipped", "unbuildable", "other"]
    detail: str = ""


@dataclass(frozen=True)
class Edge:
    """A commit on one side of the change, and what its verdict rests on."""

    commit: str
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


@dataclass(frozen=True)
class Culprit:
    revert: RevertOutcome | None


@dataclass(frozen=True)
class Suspected:
    """The job asked to stop at a trial revert that cures."""


@dataclass(frozen=True)
class Untestable:
    """The commits inside the bracket."""

    tried: int
    obstacles: tuple[Obstacle, ...]
    """At its two edges."""


@dataclass(frozen=True)
class NothingGood:
    why: Literal["other_branch", "good_end_fails", "not_fixed", "always_failed"] | Obstacle
    """An obstacle is that of the commits beyond the last one that fails."""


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


@dataclass(frozen=True)
class ReleasesJudged:
    verdicts: tuple[ReleaseVerdict, ...]
    good: str | None
    bad: str | None
    why_no_criterion: NoCriterion | None
    needs: Needs | None = None
    """Of a search for the commit, if the project is LLVM."""
    needs_assertions: bool = False


@dataclass(frozen=True)
class Answered:
    """In a job that only explains, or only reduces."""

    answer: Explanation | Reduction


@dataclass(frozen=True)
class BuiltAhead:
    cost: Cost


Reason = (
    Culprit | Suspected | Untestable | NothingGood | Withheld | Contradicted | Stopped
    | NotReproduced | Unbuildable | NothingFails | ReleasesJudged | Answered | BuiltAhead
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


Remark = StandIn | FailsOnAnything | GoneOnTrunk | UnusedOverrule | Alternated | RicherBuilds | GuessedGood


@dataclass(frozen=True)
class Finding:
    reason: Reason
    bracket: Bracket | None = None
    output: str | None = None
    """If it is not that of the bracket's bad edge."""
    remarks: tuple[Remark, ...] = ()
    unbuilt: tuple[str, ...] = ()
    """It would not hold if one of these commits built after all."""

    @property
    def candidates(self) -> tuple[str, ...]:
        return self.bracket.candidates if self.bracket and not isinstance(self.reason, NothingGood) else ()

    @property
    def described(self) -> tuple[str, ...]:
        """The commits that the result tells more about: the first and the last candidate."""
        return tuple(dict.fromkeys(self.candidates[:1] + self.candidates[-1:]))

"""A toolchain that shows the failure: what the sanitizers, the pass, the reduction and the export start from."""

from dataclasses import dataclass

from app.criteria.criterion import Criterion
from app.model.run import Run
from app.model.targets import Release, Target, Tree
from app.planner.evidence import LikeEvidence


@dataclass(frozen=True)
class Example:
    evidence: LikeEvidence
    criterion: Criterion
    target: Tree | Release
    maybe_good: tuple[Tree | Release, ...]
    """Toolchains to hold it against, the best first."""

    @property
    def run(self) -> Run:
        return next(run for run in self.evidence.runs_of(self.target) if self.criterion.judge(run).verdict == "bad")

    @property
    def good(self) -> Tree | Release | None:
        """The job's good end if that is a commit, else the nearest release that has passed."""
        passed = (each for each in self.maybe_good if isinstance(each, Tree) or self.has_passed(each))
        return next(passed, None)

    def has_passed(self, target: Target) -> bool:
        return self.criterion.tally(self.evidence.runs_of(target)).verdict == "good"

    @property
    def is_flaky(self) -> bool:
        return bool(self.criterion.tally(self.evidence.runs_of(self.target)).good)

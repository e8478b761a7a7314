"""The verdict on each release, and what may be said of them together."""

from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, groupby

from app.criteria.by_number import ByNumber
from app.criteria.criterion import Criterion, Tally
from app.criteria.failure import ABORTS, Failure
from app.criteria.learner import criterion_of
from app.criteria.reading import read_failure
from app.model.result import ReleaseVerdict
from app.model.revisions import version_key
from app.model.run import Run, Verdict
from app.model.targets import Archived, Release
from app.planner.evidence import Probe
from app.planner.findings import Stretch
from app.planner.releases.survey import Survey, Unshown

# Crashes without assertions often depend on where things lie in memory. One that shows in a third of all runs
# hides in ten of them once in sixty times.
_PASSES_AT_AN_EDGE = 10
_FAILURES_AT_AN_EDGE = 2
_SECONDS_AT_AN_EDGE = 300  # a slow job gets two runs, and no more than fit in this


@dataclass(frozen=True)
class Verdicts:
    survey: Survey
    of_commits: Criterion | None = None
    is_undefined: bool = False
    """The program has undefined behaviour."""

    @cached_property
    def criterion(self) -> Criterion | None:
        """Unless the job says which failure it means, a release may have another one than the commits."""
        survey = self.survey
        if self.of_commits and not (survey.shown and survey.knows_the_failure):
            return self.of_commits if self.of_commits.holds_on_releases else None
        if survey.shown:
            return survey.shown.criterion
        return criterion_of(survey.samples) if isinstance(survey.learned, Unshown) else None

    @cached_property
    def rows(self) -> tuple[ReleaseVerdict, ...]:
        """Oldest first, with those that are left out."""
        survey = self.survey
        absent = {version: lost.message for version in survey.versions if (lost := survey.loss_of(version))}
        absent |= survey.snapshot.setup.left_out
        rows = [ReleaseVerdict(version=version, verdict="other", reason=why) for version, why in absent.items()]
        rows += [self._row(version) for version in self._tallies]
        return tuple(sorted(rows, key=lambda row: version_key(row.version)))

    @cached_property
    def _tallies(self) -> dict[str, Tally]:
        survey, criterion = self.survey, self.criterion
        return {v: criterion.tally(survey.runs(v)) for v in survey.available if survey.runs(v)} if criterion else {}

    def _row(self, version: str) -> ReleaseVerdict:
        assert self.criterion
        tally = self._tallies[version]
        run = self.criterion.example(self.survey.runs(version), tally.verdict)
        assert run
        doubt = self._why_not_good(run) if tally.verdict == "good" else None
        doubt = self._why_not_bad(version, run) if tally.bad else doubt
        verdict = "other" if doubt else tally.verdict
        reason, assertions = doubt or tally.reason, run.has_assertions
        return ReleaseVerdict(
            version=version, verdict=verdict, assertions=assertions, reason=reason, output=run.transcript
        )

    def of_archive(self, target: Archived) -> Verdict | None:
        criterion, runs = self.of_commits, self.survey.evidence.runs_of(target)
        if not (criterion and criterion.holds_on_releases and runs):
            return None
        return "other" if criterion.needs_assertions and not runs[0].has_assertions else criterion.tally(runs).verdict

    @property
    def is_blind(self) -> bool:
        """The failure takes assertions, and no release that was run has them."""
        needs_them = any(each and each.needs_assertions for each in (self.criterion, self.of_commits))
        return needs_them and not any(map(self.survey.has_assertions, self._tallies))

    def _why_not_bad(self, version: str, run: Run) -> str | None:
        assert self.criterion
        reason, shown = self._tallies[version].reason, self.survey.shown
        if self.is_undefined:
            return f"the program has undefined behaviour, and gives {reason or 'the bad result'}"
        if self.criterion is self.of_commits:
            return None
        if not shown:
            return reason or "meets the job's rule"
        low, high = sorted(map(version_key, (version, shown.on)))
        is_apart = any(tally.verdict == "good" and low < version_key(v) < high for v, tally in self._tallies.items())
        return reason if is_apart and not self.criterion.is_surely_bad(run) else None

    def _why_not_good(self, run: Run) -> str | None:
        """Good means that a release does not show the failure that was seen, so that takes having seen it."""
        assert self.criterion
        is_seen = self.survey.shown or self.of_commits
        if self.criterion.needs_assertions and not run.has_assertions:
            if self.survey.snapshot.setup.with_assertions:
                return "passes, but it has no assertions"
            if not (is_seen and any(tally.bad for tally in self._tallies.values())):
                return "passes, but releases have no assertions"
        return None if is_seen else self._why_it_may_be_missed(run)

    def _why_it_may_be_missed(self, run: Run) -> str | None:
        """For a failure that has shown nowhere."""
        survey = self.survey
        # Where a release is only said to fail, any failure would do, and so none can have been missed.
        if survey.spec.is_guess and not (survey.samples.kind == "any" and survey.bad):
            return "passes, but the command is a guess that has shown the failure nowhere"
        if survey.spec.metric:
            numbers = ByNumber.without_threshold(survey.samples).numbers([run])
            return f"measures {numbers[0]:.6g}, but the ends give no threshold" if numbers else "prints no such number"
        is_vague = survey.spec.symptom and survey.samples.kind == "any" and survey.samples.may_exit_0
        if survey.samples.passing_tells_nothing or (is_vague and run.outcome.output.strip() and not survey.bad):
            return "exits 0, and nothing tells whether its output is the wrong one"
        return None

    @cached_property
    def other_failures(self) -> dict[str, Failure]:
        """By version: where LLVM itself goes wrong, but not in the job's way."""
        others = (row.version for row in self.rows if row.verdict == "other" and self.survey.runs(row.version))
        failures = {version: read_failure(self.survey.runs(version)[0].outcome) for version in others}
        return {v: each for v, each in failures.items() if each and each.kind in (*ABORTS, "timeout", "gpu")}

    @cached_property
    def stretches(self) -> list[Stretch]:
        """Oldest first."""
        judged = (row for row in self.rows if row.verdict != "other")
        groups = [(verdict, [row.version for row in rows]) for verdict, rows in groupby(judged, lambda r: r.verdict)]
        stretches = []
        for index, (verdict, versions) in enumerate(groups):
            if verdict == "bad":
                last_good = groups[index - 1][1][-1] if index else None
                next_good = groups[index + 1][1][0] if groups[index + 1 :] else None
                stretches.append(Stretch(last_good, versions[0], versions[-1], next_good))
        return stretches

    @property
    def asked_about(self) -> Stretch | None:
        """The one on which the failure was learned, else the newest."""
        shown = version_key(self.survey.shown.on) if self.survey.shown else ()
        holding = [
            each for each in self.stretches if version_key(each.first_bad) <= shown <= version_key(each.last_bad)
        ]
        return (holding or self.stretches)[-1] if self.stretches else None

    def fixed_from(self, version: str) -> str | None:
        """The first good release from this one on, unless a newer one fails, could hide the bug, or is missing."""
        later = [row for row in self.rows if version_key(row.version) >= version_key(version)]
        passing = list(dropwhile(lambda row: row.verdict != "good", later))
        fails_again = any(row.verdict == "bad" or row.version in self.other_failures for row in passing)
        is_unseen = any(self.survey.loss_of(row.version) for row in passing)
        return passing[0].version if passing and not (fails_again or is_unseen or self.is_blind) else None

    @property
    def archive_to_fetch(self) -> str | None:
        """The one that best narrows where the failure began, and then where it ended."""
        survey, asked = self.survey, self.asked_about
        if not (asked and self.criterion):
            return None
        judged = {version_key(row.version)[0] for row in self.rows if row.verdict != "other"}
        useful = [
            version
            for version in survey.archives
            if not (survey.runs(version) or version_key(version)[0] in judged)
            and (survey.has_assertions(version) or not self.criterion.needs_assertions)
        ]

        def between(older: str | None, newer: str | None) -> list[str]:
            low, high = version_key(older or "0"), version_key(newer or "999")
            return [version for version in useful if low < version_key(version) < high]

        before, after = between(asked.last_good, asked.first_bad), between(asked.last_bad, asked.next_good)
        if after and not (before or asked.next_good):
            return after[-1]
        return next((gap[len(gap) // 2] for gap in (before, after) if gap), None)

    @property
    def repeats(self) -> list[Probe]:
        """Both edges of a change are run again before it is stated. Once any release wavers, so is each that passes."""
        if not (asked := self.asked_about):
            return []
        bad_edges = [asked.first_bad] if asked.last_good else []
        bad_edges += [asked.last_bad] if asked.next_good else []
        good = [row.version for row in self.rows if row.verdict == "good"]
        edges = [version for version in good if self._wavers or version in (asked.last_good, asked.next_good)]
        return list(filter(None, map(self.repeat_of, dict.fromkeys([*bad_edges, *edges]))))

    def repeat_of(self, version: str) -> Probe | None:
        tally, attempts = self._tallies[version], self.survey.spec.budget.attempts
        if tally.bad:
            is_open = tally.bad < _FAILURES_AT_AN_EDGE and tally.runs < max(attempts, _FAILURES_AT_AN_EDGE)
            return Probe(Release(version), tally.runs) if is_open else None
        seconds = max(self.survey.runs(version)[0].seconds, 0.01)
        wanted = attempts if self._wavers else min(_PASSES_AT_AN_EDGE, attempts, int(_SECONDS_AT_AN_EDGE / seconds))
        missing = max(wanted, 2) - tally.runs
        return Probe(Release(version), min(missing, _PASSES_AT_AN_EDGE)) if missing > 0 else None

    @cached_property
    def _wavers(self) -> bool:
        return not self.survey.spec.metric and any(tally.bad and tally.good for tally in self._tallies.values())

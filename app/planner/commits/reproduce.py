"""Before any search: find a commit that really fails, and learn from it what counts as bad."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from app.criteria.criterion import Criterion
from app.criteria.learner import FIRST_ESTIMATE, MoreRuns, comparison_for, criterion_of, learn
from app.criteria.samples import Samples, is_as_quoted
from app.criteria.unlearned import EndName
from app.model.history import Ends, Line
from app.model.revisions import version_key
from app.model.spec import JobSpec
from app.planner.evidence import LikeEvidence, Probe
from app.planner.findings import Finding, JobsFault, NothingFails, NotReproduced, Obstacle, StandIn, Unbuildable
from app.planner.releases.survey import Survey
from app.planner.releases.verdicts import Verdicts
from app.planner.tasks import ListCommits


class Reproduction(NamedTuple):
    commit: str
    """The failing one that the search starts from."""
    criterion: Criterion
    stand_ins: tuple[StandIn, ...] = ()
    unvouched: StandIn | None = None
    """For the bad end, if nothing shows that it fails as that would."""
    is_by_comparison: bool = False


Attempt = Reproduction | list[Probe] | ListCommits | Finding


def reproduce(evidence: LikeEvidence, survey: Survey) -> Attempt:
    spec, ends, line = evidence.snapshot.spec, evidence.ends, evidence.snapshot.line
    if line and (broken := _broken_throughout(evidence, line)):
        return broken
    if ends.bad:
        found = _at_bad_end(evidence, line, survey) if line else range_up_to(spec, ends, ends.bad.commit)
    else:
        found = _without_bad_end(evidence, survey)
    if isinstance(found, Reproduction) and line and not spec.only:
        return _once_it_is_not_the_jobs_fault(found, evidence, line, survey)
    return found


def range_up_to(spec: JobSpec, ends: Ends, bad: str) -> ListCommits:
    older, newer = spec.in_time(ends.good.commit if ends.good else None, bad)
    return ListCommits(older=older, newer=newer or ends.tip)


def _broken_throughout(evidence: LikeEvidence, line: Line) -> list[Probe] | Finding | None:
    """If nothing builds so far, and for one error, the middle and the far end tell whether anything will."""
    builds = evidence.builds
    errors = {commit: error for commit, error in evidence.by_commit(builds.errors).items() if commit in line.position}
    if len(errors) < 2 or len({error.signature for error in errors.values()}) > 1:
        return None
    if any(commit in line.position for commit in evidence.by_commit(builds.built)):
        return None
    far_apart = [line.commits[position] for position in (-1, len(line) // 2, 0)]
    if untried := [commit for commit in far_apart if not evidence.obstacle_to(commit)]:
        return [Probe(evidence.at(untried[0]))]
    commit, error = max(errors.items(), key=lambda item: line.position[item[0]])
    reason = Unbuildable("range", Obstacle("unbuildable", error.line), len(errors))
    return Finding(reason, output=error.log, unbuilt=(commit,))


def _without_bad_end(evidence: LikeEvidence, survey: Survey) -> Attempt:
    """The newest revision that fails: trunk, else a release, else a commit at a growing distance."""
    spec, ends, line = evidence.snapshot.spec, evidence.ends, evidence.snapshot.line
    newest = ends.good.commit if ends.good and spec.seeks_fix else ends.tip
    if not spec.seeks_fix and (found := _try(evidence, newest, spec.budget.attempts)):
        return range_up_to(spec, ends, newest) if isinstance(found, Reproduction) and line is None else found
    if not spec.seeks_fix and evidence.fails_on_anything(newest):
        return _at_bad_end(evidence, line, survey) if line else range_up_to(spec, ends, newest)
    if release := _newest_on_bad_side(evidence, survey):
        return _at_bad_end(evidence, line, survey) if line else range_up_to(spec, ends, release)
    if line is None:
        return ListCommits(older=None, newer=newest) if spec.seeks_fix else range_up_to(spec, ends, newest)
    newest_first = line.newest_first
    tried = [newest_first[distance] for distance in _growing_distances(len(line))]
    for commit in tried:
        if found := _try(evidence, commit, FIRST_ESTIMATE):
            return found
    obstacle = evidence.obstacle_to(newest)
    nothing_ran = obstacle and not any(evidence.runs_of(evidence.at(commit)) for commit in tried)
    reason = Unbuildable("range", obstacle, len(tried)) if obstacle and nothing_ran else NothingFails()
    return Finding(reason, output=evidence.output_of(newest), unbuilt=(newest,))


def _newest_on_bad_side(evidence: LikeEvidence, survey: Survey) -> str | None:
    """The commit of a release that fails."""
    good, spec = evidence.ends.good, evidence.snapshot.spec
    failing = {row.version for row in Verdicts(survey).rows if row.verdict == "bad"}
    for tag in (tag for tag in reversed(evidence.ends.releases) if tag.version in failing):
        older, newer = spec.in_time(good.release if good else None, tag.version)
        if not (older and newer) or version_key(older) < version_key(newer):
            return tag.commit
    return None


def _try(evidence: LikeEvidence, commit: str, attempts: int) -> Reproduction | list[Probe] | None:
    """None once the commit has had its attempts without failing."""
    if evidence.obstacle_to(commit) or evidence.ends.overrule.get(commit) == "good":
        return None
    learned = learn(Samples(evidence.snapshot.spec, evidence.runs_of(evidence.at(commit))), attempts)
    if isinstance(learned, MoreRuns):
        return [Probe(evidence.at(commit), learned.count)]
    return Reproduction(commit, learned) if isinstance(learned, Criterion) else None


def _claimed(evidence: LikeEvidence, bad: str, good: str | None = None) -> Samples:
    claimed: frozenset[EndName] = frozenset(("good", "bad") if evidence.ends.bad else ("good",))
    good_runs = evidence.runs_of(evidence.at(good)) if good else None
    return Samples(evidence.snapshot.spec, evidence.runs_of(evidence.at(bad)), good_runs, claimed)


def _at_bad_end(evidence: LikeEvidence, line: Line, survey: Survey) -> Attempt:
    spec, ends = evidence.snapshot.spec, evidence.ends
    inward = line.commits[:0:-1] or line.commits
    if (bad := _nearest_to_bad_end(evidence, inward)) is None:
        return _end_does_not_build(evidence, "bad_end", inward)
    if probes := _to_prove_the_recipe(evidence, line, bad):
        return probes
    examples = _examples_of_good(evidence, line, bad)
    good = _nearest_buildable(evidence, examples)
    on_releases = [run for version in reversed(survey.available) for run in survey.runs(version)[:1]]
    samples = replace(_claimed(evidence, bad, good), elsewhere=on_releases)
    learned, comparison = learn(samples, spec.budget.attempts), comparison_for(samples)
    if isinstance(learned, MoreRuns):
        return [Probe(evidence.at(good if learned.end == "good" and good else bad), learned.count)]

    stand_ins = []
    if bad != inward[0]:
        stand_ins.append(StandIn("bad", inward[0], bad, evidence.obstacle_to(inward[0])))
    if examples and comparison:
        if good is None and not isinstance(learned, Criterion):
            return _end_does_not_build(evidence, "good_end", examples)
        if good and good != examples[0]:
            stand_ins.append(StandIn("good", examples[0], good, evidence.obstacle_to(examples[0])))
    if isinstance(learned, Criterion):
        is_vouched = bad == inward[0] or not ends.bad or _is_known_failure(samples, learned, survey)
        return Reproduction(bad, learned, tuple(stand_ins), None if is_vouched else stand_ins[0], bool(comparison))
    unbuilt = tuple(stand_in.given for stand_in in stand_ins)
    if ends.bad and ends.bad.commit != inward[0]:
        stand_ins.insert(0, StandIn("bad", ends.bad.commit, inward[0], None))
    return Finding(NotReproduced(learned), output=evidence.output_of(bad), remarks=tuple(stand_ins), unbuilt=unbuilt)


def _is_known_failure(samples: Samples, criterion: Criterion, survey: Survey) -> bool:
    """The job says what goes wrong, or the bad end's prebuilt release has shown it."""
    spec, run = samples.spec, criterion.example(samples.bad)
    if spec.bad_when or spec.reference or spec.metric or (spec.symptom and spec.symptom.message):
        return True
    shown = survey.shown
    return bool(run and shown and shown.on == survey.bad and shown.criterion.judge(run).verdict == "bad")


def _once_it_is_not_the_jobs_fault(found: Reproduction, evidence: LikeEvidence, line: Line, survey: Survey) -> Attempt:
    """A failure that a wrong command would cause counts once some toolchain has got past it."""
    criterion = found.criterion
    run = criterion.example(evidence.runs_of(evidence.at(found.commit)))
    failure, symptom = run and criterion.unasked_failure(run), evidence.snapshot.spec.symptom
    if not (failure and failure.may_be_the_jobs) or (symptom and is_as_quoted(failure, symptom)) or survey.has_passed:
        return found
    if not all(criterion.tally(runs).bad for runs in evidence.runs.values()):
        return found
    if not (far_end := _nearest_buildable(evidence, line.commits[: line.position[found.commit]])):
        return found
    return (
        Finding(JobsFault(failure, len(evidence.runs)))
        if evidence.runs_of(evidence.at(far_end))
        else [Probe(evidence.at(far_end))]
    )


def _to_prove_the_recipe(evidence: LikeEvidence, line: Line, bad: str) -> list[Probe]:
    """If the bad end fails even on trivial input, only another commit can tell its fault from a gap in our build."""
    if evidence.recipe_works or not evidence.fails_on_anything(bad):
        return []
    if criterion_of(_claimed(evidence, bad)).tally(evidence.runs_of(evidence.at(bad))).bad:  # its rules ask for that
        return []
    others = (line.commits[position] for position in (0, line.position[bad] // 2))
    untried = (
        evidence.at(other)
        for other in others
        if not (evidence.obstacle_to(other) or evidence.runs_of(evidence.at(other)))
    )
    return [Probe(commit) for commit in untried][:1]


def _examples_of_good(evidence: LikeEvidence, line: Line, bad: str) -> Sequence[str]:
    """Commits to hold the bad end against, the best first."""
    if evidence.ends.good:
        return line.commits[: line.position[bad]]
    return [known] if (known := evidence.snapshot.known_good) else []


def _nearest_buildable(evidence: LikeEvidence, commits: Sequence[str]) -> str | None:
    tried = (commits[distance] for distance in _growing_distances(len(commits)))
    return next((commit for commit in tried if not evidence.obstacle_to(commit)), None)


def _nearest_to_bad_end(evidence: LikeEvidence, inward: Sequence[str]) -> str | None:
    """If a stand-in passes, one of the commits that its stride passed over may still fail."""
    if (found := _nearest_buildable(evidence, inward)) is None:
        return None
    distance = inward.index(found)
    blocked = max((tried for tried in _growing_distances(len(inward)) if tried < distance), default=distance)
    while distance - blocked > 1 and _shows_no_failure(evidence, inward[distance]):
        middle = (blocked + distance) // 2
        blocked, distance = (middle, distance) if evidence.obstacle_to(inward[middle]) else (blocked, middle)
    return inward[distance]


def _shows_no_failure(evidence: LikeEvidence, commit: str) -> bool:
    runs = evidence.runs_of(evidence.at(commit))
    return bool(runs) and not criterion_of(_claimed(evidence, commit)).tally(runs).bad


def _end_does_not_build(evidence: LikeEvidence, end: Literal["good_end", "bad_end"], commits: Sequence[str]) -> Finding:
    obstacle = evidence.obstacle_to(commits[0])
    assert obstacle
    reason = Unbuildable(end, obstacle, len([*_growing_distances(len(commits))]))
    return Finding(reason, output=evidence.output_of(commits[0]), unbuilt=(commits[0],))


def _growing_distances(length: int) -> Iterator[int]:
    """0, 1, 2, 4, 8 and so on, and the last."""
    distance = 0
    while distance < length - 1:
        yield distance
        distance = distance * 2 or 1
    if length:
        yield length - 1

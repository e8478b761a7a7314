"""A verdict on each prebuilt release."""

import re
from collections.abc import Iterator

from app.criteria.failure import Failure
from app.criteria.gaps import fails_on_anything
from app.model.revisions import newest_matching
from app.model.shell import commands_in
from app.model.targets import Release
from app.planner.case import Case, Move
from app.planner.evidence import Probe
from app.planner.findings import Finding, GuessedGood, JobsFault, NotPrebuilt, Refused, ReleasesJudged, Remark
from app.planner.releases.survey import Survey, Unshown
from app.planner.releases.verdicts import Verdicts


def judge_releases(case: Case) -> Move | None:
    """Those that teach the failure come first, so that the other verdicts can be shown as they arrive."""
    survey = case.survey
    if case.commits and case.spec.only:
        return None
    if probes := probes_for(survey):
        return survey.evidence.tasks_for(probes)
    if (failure := survey.jobs_fault) and _ends_the_job(survey, failure):
        return Finding(JobsFault(failure, len(survey.available)))
    if survey.evidence.lacking_gpu and survey.available and not survey.shown:  # this waits for a node with one
        return survey.on_gpu.tasks_for([Probe(Release(survey.bad or survey.available[-1]))])
    return None


def probes_for(survey: Survey) -> list[Probe]:
    first = survey.learned if isinstance(survey.learned, list) else []
    others = [probe for probe in survey.untried if probe.target not in {each.target for each in first}]
    if others and first and first[0].target in {*map(Release, survey.archives)}:  # those at hand may spare it
        return others
    if first or others:
        return [*first, *others]
    verdicts = Verdicts(survey)
    return [Probe(Release(version))] if (version := verdicts.archive_to_fetch) else verdicts.repeats


def _ends_the_job(survey: Survey, failure: Failure) -> bool:
    """A commit may get past what no release does, unless that is a file which the command itself names."""
    spec, likeliest = survey.spec, survey.likeliest_run
    assert likeliest
    if spec.is_guess:  # then it is Culprit's fault, and the answer says that nothing was seen
        return False
    words = (word for command in commands_in(spec.command) for word in command.words[1:])
    if failure.is_absence and any(word in failure.text for word in words if re.search(r"\w[./]\w|^-l.", word)):
        return True
    if fails_on_anything(likeliest[1]) and not failure.hidden:
        return False
    return spec.stop_after == "releases" or bool(survey.named_ends[1]) or (failure.is_absence and not spec.bad)


def stop_after_releases(case: Case) -> Move | None:
    if case.spec.stop_after != "releases":
        return None
    survey, verdicts, recipe = case.survey, case.verdicts, case.snapshot.recipe
    if not survey.available and (losses := [*filter(None, map(survey.loss_of, survey.versions))]):
        return Finding(Refused(losses[0]))
    asked, likeliest = verdicts.asked_about, survey.likeliest_run
    judged = ReleasesJudged(
        rows=verdicts.rows,
        asked=asked,
        also_failing=tuple(stretch for stretch in verdicts.stretches if stretch != asked),
        fixed_in=verdicts.fixed_from(asked.next_good) if asked and asked.next_good else None,
        other_failures=verdicts.other_failures,
        good=survey.good,
        bad=survey.bad,
        likeliest=likeliest[0] if likeliest else None,
        printed=likeliest[1].transcript if likeliest else None,
        has_passed=survey.has_passed,
        passing_tells_nothing=survey.samples.passing_tells_nothing,
        why_unshown=survey.learned.why if isinstance(survey.learned, Unshown) else None,
        needs=recipe.needs if recipe.name == "llvm" else None,
        needs_assertions=verdicts.is_blind,
    )
    return Finding(judged, remarks=tuple(_remarks(survey)))


def _remarks(survey: Survey) -> Iterator[Remark]:
    spec = survey.spec
    for given, named, used in zip((spec.good, spec.bad), survey.named_ends, (survey.good, survey.bad), strict=True):
        if given and not (named and used and newest_matching(named, [used])):
            yield NotPrebuilt(given, used)
    if survey.shown and survey.shown.against and not survey.good:
        yield GuessedGood(survey.shown.against, survey.shown.on)

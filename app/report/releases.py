"""What the verdicts on releases say together."""

from difflib import unified_diff

from app.criteria.learning import NeverFailed
from app.criteria.releases import Stretch, failing_stretches
from app.model.builds.estimate import estimate_search
from app.model.revisions import version_key
from app.planner.findings import ReleasesJudged
from app.report.ends import why_no_criterion
from app.report.sentences import counted, duration

_COMPARED_LINES = 2000


def summarize(judged: ReleasesJudged) -> str:
    stretches = failing_stretches(judged.verdicts)
    if not (asked := _asked_about(judged, stretches)):
        return " ".join(filter(None, [_no_failure(judged), _why_not_learned(judged)]))
    sentences = [_origin(asked, judged), asked.fixed_in and f"Fixed in {asked.fixed_in}."]
    if others := [_span(stretch) for stretch in stretches if stretch != asked]:
        sentences.append(f"It also fails in {', and in '.join(others)}.")
    if any(release.version == judged.good and release.verdict == "bad" for release in judged.verdicts):
        sentences.insert(0, f"The good end, {judged.good}, fails in the same way.")
    if judged.needs_assertions and any(release.verdict == "good" for release in judged.verdicts):
        sentences.append("Releases have no assertions, so one that does not crash may still have the bug.")
    return " ".join(filter(None, sentences))


def next_step(judged: ReleasesJudged) -> str | None:
    asked = _asked_about(judged, failing_stretches(judged.verdicts))
    if not judged.needs or not (asked.last_good if asked else judged.needs_assertions):
        return None
    majors = version_key(asked.first_bad)[0] - version_key(asked.last_good)[0] if asked and asked.last_good else 1
    builds, seconds = estimate_search(judged.needs, majors)
    search = "Finding the commit" if asked else "Only builds with assertions can show it. Finding the commit"
    return (
        f"{search} takes about {counted(builds, 'build')} and {duration(seconds)} of CPU, "
        f"or {duration(seconds / 16)} on 16 cores, unless some are stored."
    )


def fixed_in(judged: ReleasesJudged) -> str | None:
    asked = _asked_about(judged, failing_stretches(judged.verdicts))
    return asked.fixed_in if asked else None


def _asked_about(judged: ReleasesJudged, stretches: list[Stretch]) -> Stretch | None:
    """The one that holds the job's bad end, else the newest."""
    bad = version_key(judged.bad) if judged.bad else ()
    holding = [each for each in stretches if version_key(each.first_bad) <= bad <= version_key(each.last_bad)]
    return (holding or stretches)[-1] if stretches else None


def _origin(stretch: Stretch, judged: ReleasesJudged) -> str:
    if stretch.last_good:
        return f"A regression between {stretch.last_good} and {stretch.first_bad}."
    if judged.verdicts[0].version != stretch.first_bad:
        return f"It fails from {stretch.first_bad} on, and no older release could be judged."
    return f"Not a regression as far as these releases show: the oldest, {stretch.first_bad}, fails too."


def _span(stretch: Stretch) -> str:
    return " to ".join(dict.fromkeys([stretch.first_bad, stretch.last_bad]))


def _no_failure(judged: ReleasesJudged) -> str:
    if judged.needs_assertions:
        return "No release crashes. That proves nothing, since releases have no assertions."
    unjudged = [release.version for release in judged.verdicts if release.verdict == "other"]
    if len(unjudged) == len(judged.verdicts):
        return "No release could be judged."
    return (
        f"No release shows the failure, but {', '.join(unjudged)} could not be judged."
        if unjudged
        else "No release shows the failure."
    )


def _why_not_learned(judged: ReleasesJudged) -> str | None:
    match why := judged.why_no_criterion:
        case None:
            return None
        case NeverFailed(tally):
            exits_0 = f"{judged.bad} exits 0; if its output is wrong, say how in 'bad_when' or 'reference'."
            return exits_0 if tally.verdict == "good" and not judged.needs_assertions else None
    return why_no_criterion(why, bad=judged.bad, good=judged.good)


def changed_lines(older: str, newer: str) -> list[str]:
    """A unified diff. Long outputs are compared by their starts, since its time grows with the square."""
    one, other = (output.splitlines()[:_COMPARED_LINES] for output in (older, newer))
    return list(unified_diff(one, other, n=2, lineterm=""))[2:]

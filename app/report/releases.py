"""What the verdicts on releases say together, in words. `app.planner.releases` decides what may be said."""

from collections.abc import Sequence
from typing import Any

from app.criteria.unlearned import NeverFailed
from app.model.builds.estimate import estimate_search, first_build_seconds
from app.model.revisions import version_key
from app.model.spec import JobSpec
from app.planner.findings import ReleasesJudged, Stretch
from app.report.ends import ends_advice, why_no_criterion
from app.report.sentences import counted, duration


def summarize(judged: ReleasesJudged, spec: JobSpec) -> str:
    sentences = _change(judged, judged.asked) if judged.asked else _no_failure(judged, spec)
    if others := [*judged.other_failures]:
        sentences.append(f"{_listed(others)} {'fail' if others[1:] else 'fails'} in another way.")
    return " ".join(sentences)


def edges_of(judged: ReleasesJudged) -> dict[str, Any]:
    """The conclusion's fields about the two releases around the change, or else the one that should have failed."""
    printed, asked = {row.version: row.output for row in judged.rows}, judged.asked
    if not asked:
        return {"output": judged.printed}
    fields = {"bad": asked.first_bad, "output": printed[asked.first_bad], "fixed_in": judged.fixed_in}
    return fields | {"good": asked.last_good, "good_output": printed.get(asked.last_good or "")}


def next_step(judged: ReleasesJudged, spec: JobSpec) -> str | None:
    """The one thing that would help."""
    if asked := judged.asked:
        majors = version_key(asked.first_bad)[0] - version_key(asked.last_good)[0] if asked.last_good else None
        if judged.needs_assertions:
            return _get_assertions(judged)
        return None if majors is None else _cost(judged, majors)
    is_blind = judged.needs_assertions and judged.has_passed
    if spec.is_guess and not is_blind:
        return "Give the 'command' that shows the failure."
    if judged.other_failures and not is_blind:
        return "If that other failure is the one you mean, match it in 'bad_when'."
    if not judged.has_passed:
        return "Check the command against its output. If it is only too new for the releases, search the commits."
    if spec.metric and judged.why_unshown:
        return ends_advice(judged.why_unshown)
    if not (judged.passing_tells_nothing or is_blind or any(row.verdict == "good" for row in judged.rows)):
        return None  # each row says what stands in the way
    if not is_blind and (not spec.symptom or judged.passing_tells_nothing):
        return "If it exits 0 when it goes wrong, say what is wrong in 'bad_when', or give a 'reference'."
    if is_blind:
        return _get_assertions(judged)
    is_checked = any(row.assertions for row in judged.rows)
    why = "It may be newer than the releases." if is_checked else "It may be newer, or show only with assertions."
    return " ".join(filter(None, [why, _cost(judged, 1)]))


def _get_assertions(judged: ReleasesJudged) -> str:
    cost = f", for about {duration(first_build_seconds(judged.needs))} of CPU each" if judged.needs else ""
    return (
        "Only builds with assertions can tell. To download Compiler Explorer's, add deploy/compiler-explorer.toml "
        f"to the configuration. Or build the releases{cost}: `culprit releases --assertions`, "
        "or 'build_releases' in a server's job."
    )


def _cost(judged: ReleasesJudged, majors: int) -> str | None:
    if not judged.needs:
        return None
    builds, seconds = estimate_search(judged.needs, majors)
    return (
        f"Finding the commit takes about {counted(builds, 'build')} and {duration(seconds)} of CPU, "
        f"or {duration(seconds / 16)} on 16 cores, unless some are stored."
    )


def _change(judged: ReleasesJudged, asked: Stretch) -> list[str]:
    sentences = [_origin(judged, asked)]
    if any(row.version == judged.good and row.verdict == "bad" for row in judged.rows):
        sentences.insert(0, f"The good end, {judged.good}, fails in the same way.")
    older = [each for each in judged.also_failing if version_key(each.first_bad) < version_key(asked.first_bad)]
    newer = [each for each in judged.also_failing if each not in older]
    if judged.fixed_in:
        sentences.append(f"Fixed in {judged.fixed_in}.")
    elif newer:
        sentences.append(f"It passes in {asked.next_good}, and fails again in {_spans(newer)}.")
    elif asked.next_good:
        sentences.append(f"It passes again in {asked.next_good}.")
    if older:
        sentences.append(f"It also fails in {_spans(older)}.")
    if judged.needs_assertions and (asked.last_good or asked.next_good):
        sentences.append("Releases have no assertions, so one that does not crash may still have the bug.")
    return sentences


def _origin(judged: ReleasesJudged, asked: Stretch) -> str:
    if asked.last_good:
        return f"A regression between {asked.last_good} and {asked.first_bad}."
    if judged.rows[0].version == asked.first_bad:
        return f"Not a regression as far as these releases show: the oldest, {asked.first_bad}, fails too."
    if any(version_key(version) < version_key(asked.first_bad) for version in judged.other_failures):
        return f"Not known to be a regression: {asked.first_bad} shows the failure, and no older release passes."
    return f"It fails from {asked.first_bad} on, and no older release could be judged."


def _no_failure(judged: ReleasesJudged, spec: JobSpec) -> list[str]:
    unjudged = [
        row.version for row in judged.rows if row.verdict == "other" and row.version not in judged.other_failures
    ]
    if judged.needs_assertions and judged.has_passed and not judged.other_failures:
        sentences = ["No release crashes. That proves nothing, since releases have no assertions."]
    elif spec.is_guess and any(row.verdict == "good" for row in judged.rows):
        sentences = ["The failure was not seen, and the command is only a guess: no release fails on it."]
    elif spec.is_guess:
        sentences = ["The failure was not seen, and the command is only a guess, so it clears no release."]
    elif not any(row.verdict == "good" for row in judged.rows):
        sentences = ["No release could be judged."]
    elif unjudged:
        sentences = [f"No release shows the failure, but {_listed(unjudged)} could not be judged."]
    else:
        sentences = ["No release shows the failure."]
    if judged.why_unshown and not isinstance(judged.why_unshown, NeverFailed):
        sentences.append(why_no_criterion(judged.why_unshown, bad=judged.likeliest, good=judged.good))
    return sentences


def _spans(stretches: Sequence[Stretch]) -> str:
    return ", and in ".join(" to ".join(dict.fromkeys([each.first_bad, each.last_bad])) for each in stretches)


def _listed(versions: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(versions[:-1]), versions[-1]]))

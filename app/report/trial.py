"""What the trial of a report's readings changed, in words."""

from collections.abc import Sequence

from app.criteria.readings import Change, Settled
from app.model.spec import JobSpec
from app.report.sentences import counted

_CHANGES: dict[Change, str] = {
    "other_failure": "No reading fails as the report says, but {shown} fails otherwise. That failure is used instead.",
    "invalid_input": "The input is invalid, so a clean error counts as good.",
    "swapped": "The ends are swapped: {good} fails, and {bad} passes.",
    "good_fails": "{good} was taken as good, but fails, so it is no end.",
    "ends_differ": "The ends are {shown} and {new_good}, the nearest releases whose output differs in that way.",
    "bad_passes": "{bad} was taken as bad, but passes. {shown} takes its place.",
}


def trial_notes(asked: JobSpec, settled: Settled, readings: int, flags: Sequence[str]) -> list[str]:
    kept = settled.spec
    notes = [f"Added {flag}, so that more releases can take the input." for flag in flags if flag in kept.command]
    if kept.scripts != asked.scripts and not notes:
        notes.append(
            f"Of {counted(readings, 'reading')} of the report, this one was kept: {' && '.join(kept.scripts.values())}"
        )
    if not settled.shown_on and asked.symptom and asked.symptom.kind != "assertion":
        notes.append(f"The reported symptom was not confirmed in {counted(readings, 'reading')}; check the command.")
    facts = {"good": asked.good, "bad": asked.bad, "shown": settled.shown_on, "new_good": kept.good}
    return notes + [_CHANGES[change].format(**facts) for change in settled.changes]

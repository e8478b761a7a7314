"""The choice among a report's readings, in words."""

from app.model.result import Trial
from app.model.spec import JobSpec
from app.planner.findings import Choice, Correction
from app.report.sentences import counted

_CORRECTIONS: dict[Correction, str] = {
    "invalid_input": "The input is invalid, so its error without a crash counts as good.",
    "swapped": "The ends are swapped: {good} fails, and {bad} passes.",
    "good_fails": "{good} was taken as good, but fails, so it is no end.",
    "ends_differ": "The ends are {shown} and {new_good}, the nearest releases whose output differs in that way.",
    "bad_passes": "{bad} was taken as bad, but passes. {shown} takes its place.",
}


def trial_of(choice: Choice, asked: JobSpec) -> Trial:
    kept = choice.spec
    notes = [f"Added {flag}, so that more releases can take the input." for flag in choice.flags]
    if not choice.is_own:
        notes.append(f"Of {counted(choice.tried, 'reading')} of the report, this one was kept: {kept.reproducer}")
    if choice.tried > 1 and not choice.shown_on:
        notes.append(f"None of {choice.tried} readings of the report shows its symptom on a release.")
    facts = {"good": asked.good, "bad": asked.bad, "shown": choice.shown_on, "new_good": kept.good}
    notes += [_CORRECTIONS[each].format(**facts) for each in choice.corrections]
    return Trial(
        readings=choice.tried,
        runs=choice.runs_of_others,
        shown_on=choice.shown_on,
        notes=tuple(notes),
        replaced=not (choice.is_own or asked.is_guess),
    )

"""For a job with a symptom: which of its candidates shows that on the releases, and where its ends really are."""

from dataclasses import replace
from typing import NamedTuple

from app.criteria.learner import criterion_of
from app.criteria.reading import read_failure
from app.criteria.samples import is_as_quoted
from app.model.revisions import version_key
from app.model.run import Run
from app.model.spec import JobSpec
from app.planner.case import Case, Move
from app.planner.findings import Choice, Correction
from app.planner.goals.releases import probes_for
from app.planner.releases.candidates import alternatives_of, repair_of
from app.planner.releases.survey import Shown, Survey
from app.planner.releases.verdicts import Verdicts
from app.planner.snapshot import Snapshot
from app.planner.tasks import ListReleases

# For the candidates other than the job's own, all together.
_MOST_RUNS = 120
_MOST_SECONDS = 180
_MOST_REPAIRS = 3


class _Tried(NamedTuple):
    survey: Survey
    flags: tuple[str, ...] = ()
    """Added to it, so that more releases take the input."""


def choose_candidate(case: Case) -> Move | None:
    """What a person wrote is run first, on every release. A guess follows only if that shows nothing."""
    snapshot = case.snapshot
    if not snapshot.is_choosing:
        return None
    own = _try(snapshot, case.spec, is_own=True)
    if not isinstance(own, _Tried | None):
        return own
    is_mistaken = own and own.survey.jobs_fault and not case.spec.drafted
    if own and (own.survey.shown or is_mistaken):
        return _choice(snapshot, own)
    tried = [own] if own else []
    alternatives = alternatives_of(case.spec)
    # Each gets its likeliest release before any gets the rest.
    for spec in sorted(alternatives, key=lambda spec: _has_passed_where_likeliest(snapshot, spec)):
        other = _try(snapshot, spec, is_own=False)
        if not isinstance(other, _Tried | None):
            return other
        if other and _may_stand_in(other.survey, case.spec):
            return _choice(snapshot, other)
        tried += filter(None, [other])
    # Only builds can show more. A guess that no release can compile would not get far there either.
    compiling = (each for each in tried if each.survey.has_passed and not each.survey.shown)
    return _choice(snapshot, next(compiling, own) if case.spec.is_guess else own)


def _try(snapshot: Snapshot, spec: JobSpec, *, is_own: bool, flags: tuple[str, ...] = ()) -> _Tried | Move | None:
    """None if it cannot be run on releases, or the runs for it are used up."""
    view = replace(snapshot, spec=spec)
    may_run = (is_own and not flags) or not _is_spent(snapshot)
    if not view.facts.setup:
        return [ListReleases(reproducer=spec.reproducer)] if may_run and not view.facts.refusal else None
    if view.setup.placement.architectures and not is_own:  # it would wait for a GPU that nobody asked for
        return None
    survey = Survey(view, is_likeliest=is_own)
    if isinstance(survey.learned, list) and not is_own:
        return survey.evidence.tasks_for(survey.learned) if may_run else None
    if probes := probes_for(survey):
        return survey.evidence.tasks_for(probes) if may_run or survey.shown else None
    if len(flags) < _MOST_REPAIRS and (repair := repair_of(survey)):
        repaired = _try(snapshot, repair[0], is_own=is_own, flags=(*flags, repair[1]))
        if repaired and not (isinstance(repaired, _Tried) and survey.shown and not repaired.survey.shown):
            return repaired
    return _Tried(survey, flags)


def _runs_beside(snapshot: Snapshot, spec: JobSpec) -> list[Run]:
    others = (facts for key, facts in snapshot.by_reproducer.items() if key != spec.reproducer.key)
    return [seen.run for facts in others for seen in facts.observations if not seen.inherited]


def _is_spent(snapshot: Snapshot) -> bool:
    runs, most = _runs_beside(snapshot, snapshot.spec), min(_MOST_RUNS, snapshot.spec.budget.runs // 2)
    return len(runs) >= most or sum(run.seconds for run in runs) >= _MOST_SECONDS


def _has_passed_where_likeliest(snapshot: Snapshot, spec: JobSpec) -> bool:
    view = replace(snapshot, spec=spec)
    if not (view.facts.setup and view.facts.observations):
        return False
    survey = Survey(view, is_likeliest=False)
    runs = survey.runs(survey.likeliest_run[0]) if survey.likeliest_run else ()
    return not criterion_of(replace(survey.samples, bad=runs)).tally(runs).bad


def _may_stand_in(survey: Survey, asked: JobSpec) -> bool:
    """Under enough guesses something will crash. That is the reported failure only if something links the two."""
    symptom, shown = survey.spec.symptom, survey.shown
    if not (shown and symptom):
        return False
    run = shown.criterion.example(survey.runs(shown.on))
    failure = read_failure(run.outcome) if run else None
    if not (survey.spec.is_guess and failure and failure.is_compilers) or is_as_quoted(failure, symptom):
        return True
    is_same_tool = survey.spec.reproducer.tools <= asked.reproducer.tools
    if symptom.message or symptom.in_pass:
        return asked.is_guess and is_same_tool
    return asked.is_guess or is_same_tool


def _choice(snapshot: Snapshot, kept: _Tried | None) -> Choice:
    spec = kept.survey.spec if kept else snapshot.spec
    shown = kept.survey.shown if kept else None
    corrections = _corrections(kept.survey, shown) if kept and shown else {}
    for fields in corrections.values():
        spec = spec.model_copy(update=fields)
    return Choice(
        spec=spec.model_copy(update={"alternatives": ()}),
        is_own=not kept or kept.survey.is_likeliest,
        tried=sum(bool(facts.observations) for facts in snapshot.by_reproducer.values()),
        runs_of_others=len(_runs_beside(snapshot, spec)),
        shown_on=shown.on if shown else None,
        flags=kept.flags if kept else (),
        corrections=tuple(corrections),
    )


def _corrections(survey: Survey, shown: Shown) -> dict[Correction, dict[str, object]]:
    """What the runs say against the report, with the job's fields that follow from each."""
    spec, rows, found = survey.spec, Verdicts(survey).rows, dict[Correction, dict[str, object]]()
    assert spec.symptom
    good, bad = (shown.criterion.tally(survey.runs(end)).verdict for end in (survey.good, survey.bad))
    refusing = (survey.runs(row.version)[0] for row in rows if row.verdict == "good")
    is_invalid = not spec.good_when and any(not run.outcome.succeeded for run in refusing)
    if is_invalid and spec.symptom.kind in ("assertion", "crash", "hang") and not spec.symptom.invalid_input:
        found["invalid_input"] = {"symptom": spec.symptom.model_copy(update={"invalid_input": True})}
    bad_passes = bad == "good" and not shown.criterion.needs_assertions
    if good == "bad" and bad_passes:
        found["swapped"] = {"good": spec.bad, "bad": spec.good, "find": _direction(survey.bad, survey.good)}
    elif good == "bad":
        found["good_fails"] = {"good": None, "find": "regression"}
    elif bad_passes:
        found["bad_passes"] = {"bad": shown.on, "find": _direction(survey.good, shown.on)}
    elif shown.against and (shown.against, shown.on) != (survey.good, survey.bad):  # a search needs both then
        found["ends_differ"] = {"good": shown.against, "bad": shown.on, "find": _direction(shown.against, shown.on)}
    return found


def _direction(good: str | None, bad: str | None) -> str:
    return "fix" if good and bad and version_key(good) > version_key(bad) else "regression"

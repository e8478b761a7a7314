"""What a job needs: first by its text, and then by what its runs call."""

from app.model.targets import Release
from app.planner.case import Case, Move
from app.planner.evidence import Probe
from app.planner.findings import CallsNothing, Finding, Refused
from app.planner.tasks import FetchSource, ListReleases, ResolveRevisions


def fetch_source(case: Case) -> Move | None:
    return [FetchSource()] if case.spec.source and not case.snapshot.has_source else None


def set_up(case: Case) -> Move | None:
    """Again whenever a run has called for more."""
    snapshot, facts = case.snapshot, case.snapshot.facts
    usage = case.unmet_usage if facts.setup else snapshot.known_usage
    if usage is None:
        return None
    if case.spec.stop_after == "releases":
        return Finding(Refused(facts.refusal)) if facts.refusal else [ListReleases(usage=usage)]
    is_before_a_clone = facts.setup and not (snapshot.ends or facts.refusal)
    return [ListReleases(usage=usage) if is_before_a_clone else ResolveRevisions(usage=usage)]


def observe(case: Case) -> Move | None:
    """One release goes first, since what it shows may change every toolchain."""
    facts, scouts = case.snapshot.facts, case.snapshot.setup.scouts
    if scouts is None:
        return None
    if not facts.observations:
        untried = [Probe(Release(version)) for version in scouts if Release(version) not in facts.given_up]
        return case.survey.evidence.tasks_for(untried[:1]) if untried else None
    return Finding(CallsNothing()) if case.calls_nothing else None

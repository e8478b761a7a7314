"""The search among the commits."""

from app.planner.case import Case, Move
from app.planner.commits.reproduce import range_up_to
from app.planner.findings import Finding
from app.planner.tasks import ResolveRevisions


def list_range(case: Case) -> Move | None:
    """It takes a moment, and gives the job its range before the releases are run."""
    ends = case.snapshot.ends
    return [range_up_to(case.spec, ends, ends.bad.commit)] if ends and ends.bad and not case.snapshot.line else None


def find_commit(case: Case) -> Move:
    if not case.commits:
        return [ResolveRevisions()]
    move = case.commits.move
    if isinstance(move, list):
        return case.commits.evidence.tasks_for(move)
    return move if isinstance(move, Finding) else [move]

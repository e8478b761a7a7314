"""The search among the commits."""

from dataclasses import replace

from app.planner.case import Case, Move
from app.planner.commits.reproduce import range_up_to
from app.planner.findings import Finding, OnOneFile
from app.planner.tasks import ResolveRevisions


def list_range(case: Case) -> Move | None:
    """It takes a moment, and gives the job its range before the releases are run."""
    ends = case.snapshot.ends
    return [range_up_to(case.spec, ends, ends.bad.commit)] if ends and ends.bad and not case.snapshot.line else None


def find_commit(case: Case) -> Move:
    if not case.searched.commits:
        return [ResolveRevisions(usage=case.snapshot.setup.usage)]
    check = case.one_file_check
    if check and (tasks := check.tasks):
        return tasks
    move = case.searched.commits.move
    if isinstance(move, list):
        return case.searched.commits.evidence.tasks_for(move)
    if not isinstance(move, Finding):
        return [move]
    return (
        move if case.searched is case else replace(move, remarks=(*move.remarks, OnOneFile(bool(check and check.pair))))
    )

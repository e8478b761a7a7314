"""What follows from a task that failed."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.db.models import Job, TaskRecord, now
from app.jobs.service import Service
from app.model.history import CommitInfo
from app.model.result import Explanation, Problem
from app.model.targets import Release, Revert
from app.planner.ordering.hints import Hints
from app.planner.tasks import BuildTarget, DescribeCommits, FindPass, RunTarget, WeighCommits
from app.queue.outcomes import Failed

MAX_ATTEMPTS = 5
MAX_ATTEMPTS_AT_A_TERMINAL = 2  # someone is waiting, and no other node could take over


def retry_or_give_up(service: Service, session: Session, job: Job, record: TaskRecord, failed: Failed) -> None:
    record.fault, record.note = failed.fault, failed.message
    if failed.fault == "machine" and record.attempts < (MAX_ATTEMPTS_AT_A_TERMINAL if job.owner else MAX_ATTEMPTS):
        record.state, record.finished_at = "pending", None
        record.not_before = now() + service.lease / 60 * 5 ** (record.attempts - 1)
        return
    record.state = "failed"
    match record.task:  # a job can do without these
        case WeighCommits():
            job.hints = Hints().pack()
        case FindPass(target=target) if not job.spec.only:
            job.explanation = Explanation(summary=f"The search for the pass failed. {failed.message}", on=target)
        case DescribeCommits(commits=commits):
            job.described = tuple(CommitInfo(commit=c, subject=c[:12], author="", date="") for c in commits)
        case BuildTarget(target=Revert()) | RunTarget(target=Revert()):
            pass
        case RunTarget(target=Release()) if not _nothing_is_left(session, job):
            pass
        case _:
            job.state, job.error = "failed", Problem(kind=failed.fault, message=failed.message)


def _nothing_is_left(session: Session, job: Job) -> bool:
    """Of a job that only tries releases."""
    if not (releases := job.release_list) or job.spec.stop_after != "releases":
        return False
    failed = select(func.count()).where(TaskRecord.job_id == job.id, TaskRecord.state == "failed")
    return session.execute(failed).scalar_one() >= len({*releases.versions, releases.good, releases.bad} - {None})

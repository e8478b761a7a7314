"""What follows from a task that failed."""

from app.db.models import Job, TaskRecord, now
from app.jobs.service import Service
from app.model.history import CommitInfo
from app.model.result import Explanation, Problem
from app.model.targets import Archived, Release, Sanitizers
from app.planner.ordering.hints import Hints
from app.planner.tasks import BuildTarget, DescribeCommits, FindPass, ListReleases, MakeOneFile, RunTarget, WeighCommits
from app.queue.outcomes import Failed
from app.report.one_file import no_one_file

MAX_ATTEMPTS = 5
MAX_ATTEMPTS_AT_A_TERMINAL = 2  # someone is waiting, and no other node could take over


def retry_or_give_up(service: Service, job: Job, record: TaskRecord, failed: Failed) -> None:
    record.fault, record.note, record.field = failed.fault, failed.message, failed.field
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
        case MakeOneFile():
            job.one_file = no_one_file(f"The search for the one file failed. {failed.message}")
        case DescribeCommits(commits=commits):
            job.described = tuple(CommitInfo(commit=c, subject=c[:12], author="", date="") for c in commits)
        case ListReleases() | RunTarget(target=Release() | Archived() | Sanitizers()):
            pass  # the planner sees to that
        case BuildTarget(target=target) | RunTarget(target=target) if job.carried.is_trial_revert(target):
            pass
        case _:
            job.state, job.error = "failed", Problem(kind=failed.fault, message=failed.message, field=failed.field)

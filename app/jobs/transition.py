"""The one function that moves a job."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from sqlalchemy import exc, func, select, update
from sqlalchemy.orm import Session

from app.builds.records import count_attempts, recipe_for
from app.db.models import OPEN_TASKS, Build, Job, JobFile, Outbox, TaskRecord, now
from app.jobs.follow_ups import add_follow_ups, asker_of
from app.jobs.recording import record_answer
from app.jobs.service import Service
from app.jobs.snapshots import snapshot_of
from app.model.history import pack
from app.model.nodes import NodeInfo, Requirements
from app.model.result import OPEN_STATES, Conclusion, Problem, Progress, State
from app.planner.findings import Answer, Finding, Mistake
from app.planner.goals.build_ahead import build_ahead
from app.planner.planner import plan
from app.planner.snapshot import Snapshot
from app.planner.tasks import BuildTarget, Task, builders, purpose_of
from app.report.conclusions import conclusion_of
from app.report.problems import problem_of
from app.report.repeat import repeat_command

Event = Callable[[Session, Job], object]
Stop = Literal["cancelled", "failed"]
_DATABASE_IS_AWAY = (exc.OperationalError, exc.InterfaceError, exc.DisconnectionError, exc.TimeoutError)
logger = logging.getLogger(__name__)


def advance(service: Service, job_id: str, event: Event | None = None, *, if_broken: Stop = "failed") -> None:
    """In one transaction: lock the job, record the event, plan, and add the new tasks or the conclusion.

    An event ends the job by setting its state to cancelled or failed.
    """
    with contained(service, job_id, if_broken), service.db.write() as session:
        job = session.get_one(Job, job_id, with_for_update={"key_share": True})
        if job.state not in OPEN_STATES:
            return
        if event:
            event(session, job)
        move_on(service, session, job)
        job.version += 1
    service.wake_workers()


@contextmanager
def contained(service: Service, job_id: str, state: Stop = "failed") -> Iterator[None]:
    """A bug that one job meets ends that job, and touches no other. Nothing of the job is read for this."""
    try:
        yield
    except _DATABASE_IS_AWAY:
        raise
    except Exception as error:
        logger.exception("Job %s met a bug", job_id, extra={"job": job_id})
        message = f"Culprit met a bug ({type(error).__name__}); the operator will find its cause in the log."
        ending = {"error": Problem(kind="machine", message=message), "headline": message} if state == "failed" else {}
        end = update(Job).where(Job.id == job_id, Job.state.in_(OPEN_STATES)).returning(Job.notify)
        with service.db.write() as session:
            notify = session.scalar(end.values(state=state, finished_at=now(), version=Job.version + 1, **ending))
            _leave_behind(session, job_id, state, notify or [])


def move_on(service: Service, session: Session, job: Job) -> None:
    """For a job that is new, or locked."""
    while answer := _plan(service, session, job):
        record_answer(session, job, answer)
    if job.state not in OPEN_STATES:
        _close(service, session, job)


def _plan(service: Service, session: Session, job: Job) -> Answer | None:
    """Returns a goal's answer, after which the job must be planned again."""
    records = session.scalars(select(TaskRecord).where(TaskRecord.job_id == job.id)).all()
    nodes = service.nodes_for(session, job.owner)
    _follow_upgrade(job, nodes)
    # Read first: a build that lands later then makes this job plan again, where it would otherwise be made twice.
    last_build = session.scalar(select(func.max(Build.id))) or 0
    snapshot = snapshot_of(service, session, job, records, nodes)
    stopped = job.state if job.state in ("cancelled", "failed") else None
    following: list[Task] | Finding | Answer
    if job.coverage:
        following = [] if stopped else build_ahead(snapshot, job.coverage)
        if job.spec.build_releases and isinstance(following, Finding):  # the job itself begins, and finds them stored
            job.coverage, job.ends, job.recipe, job.setups = None, None, None, {}
            return _plan(service, session, job)
    else:
        told = _news_in(job.progress)
        following, job.progress, job.releases, gpu = plan(snapshot, stopped=stopped)
        job.placement = job.placement.model_copy(update={"gpu": gpu and str(gpu)})
        ends_there = {"suspect"} if job.spec.stop_after == "suspect" else set()
        if _news_in(job.progress) - told - ends_there and isinstance(following, list) and "slack" in job.notify:
            session.add(Outbox(job_id=job.id, channel="slack-suspect"))
    if isinstance(following, Answer):
        return following
    if not isinstance(following, Finding):
        _reconcile(session, job, records, following, last_build)
    elif isinstance(following.reason, Mistake):
        job.error, job.state = problem_of(following.reason), "failed"
    else:
        job.conclusion, job.state = _conclusion(session, job, snapshot, following), stopped or "finished"
    return None


def _news_in(progress: Progress) -> set[str]:
    """What is worth a message before the job has ended."""
    return {name for name, found in (("suspect", progress.suspect), ("merge", progress.merges)) if found}


def _follow_upgrade(job: Job, nodes: Sequence[NodeInfo]) -> None:
    """Once no node builds as the job began, it goes on as they do now. Its earlier runs then no longer count."""
    on_offer = [node.build_tools for node in builders(Requirements.of(job.spec, job.placement), nodes)]
    if job.recipe and on_offer and job.recipe.build_tools not in on_offer:
        job.recipe = job.recipe.model_copy(update={"build_tools": on_offer[0]})


def _reconcile(
    session: Session, job: Job, records: Sequence[TaskRecord], wanted: Sequence[Task], last_build: int
) -> None:
    open_records = {purpose_of(record.task): record for record in records if record.state in OPEN_TASKS}
    for task in wanted:
        record = open_records.pop(purpose_of(task), None) or TaskRecord(job_id=job.id, kind=task.kind)
        if record.state != "running":
            record.task = task
            if isinstance(task, BuildTarget):
                recipe = recipe_for(job, task)
                record.build_key = f"{recipe.key}:{task.target.key}"
                record.known_attempts = count_attempts(session, recipe, task.target, up_to=last_build)
            session.add(record)
    for record in open_records.values():
        record.state, record.lease_token, record.finished_at = "dropped", None, now()  # its heartbeat will notice


def _conclusion(session: Session, job: Job, snapshot: Snapshot, finding: Finding) -> Conclusion:
    conclusion = conclusion_of(finding, job.spec, snapshot.described, job.trial)
    if not (conclusion.good and conclusion.bad and conclusion.has_commits):
        return conclusion
    files = session.scalars(select(JobFile.name).where(JobFile.job_id == job.id).order_by(JobFile.name))
    repeat = repeat_command(job.spec, files, conclusion.good, conclusion.bad, job.local_repo)
    return conclusion.model_copy(update={"repeat": repeat})


def _close(service: Service, session: Session, job: Job) -> None:
    job.finished_at, job.hints = now(), None
    if conclusion := job.conclusion:
        job.kind, job.commit = conclusion.kind, conclusion.commit
        job.headline = conclusion.commits[0].subject if conclusion.commit and conclusion.commits else conclusion.summary
        if (brief := conclusion.brief).candidates != conclusion.candidates:
            job.conclusion, job.candidates = brief, pack(conclusion.candidates)
    if job.coverage:  # one ends every hour, and is no answer
        job.commits = job.kind = None
    if job.error:
        job.headline = job.error.message
    _leave_behind(session, job.id, job.state, job.notify)
    if job.state == "finished":
        for later in add_follow_ups(session, job):
            move_on(service, session, later)
    if asker := asker_of(session, job):
        asker.version += 1
    outcome = job.error.message if job.error else job.kind or job.headline or "no conclusion"
    logger.info("Job %s is %s: %s", job.id, job.state, outcome, extra={"job": job.id})


def _leave_behind(session: Session, job_id: str, state: State, notify: Sequence[str]) -> None:
    """No open task, and the messages. People need none for a cancellation, but a program would wait for ever."""
    still_open = update(TaskRecord).where(TaskRecord.job_id == job_id, TaskRecord.state.in_(OPEN_TASKS))
    session.execute(still_open.values(state="dropped", lease_token=None, finished_at=now()))
    channels = [channel for channel in notify if state != "cancelled" or channel == "callback"]
    session.add_all(Outbox(job_id=job_id, channel=channel) for channel in channels)

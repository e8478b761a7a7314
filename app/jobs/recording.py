"""Writes what a task reported into its job, inside the job's transition."""

from typing import assert_never

from sqlalchemy.orm import Session

from app.builds.records import add_build, mark_lost, recipe_for
from app.db.models import Job, RunRecord, TaskRecord, now
from app.jobs.follow_ups import publish
from app.jobs.inheritance import inherit_runs
from app.jobs.retries import retry_or_give_up
from app.jobs.service import Service
from app.model.builds.errors import BuildError
from app.model.evidence import Provenance
from app.model.history import Ends
from app.planner.tasks import BuildTarget, OnToolchain, RunTarget, preparing
from app.queue import outcomes


def record_outcome(service: Service, session: Session, job: Job, record: TaskRecord, outcome: outcomes.Outcome) -> None:
    record.state, record.lease_token, record.finished_at, record.note = "done", None, now(), None
    match outcome:
        case outcomes.Tried(spec, trial):
            job.untried_spec, job.spec, job.trial, following = job.spec, spec, trial, preparing(spec.stop_after)
            session.add(TaskRecord(job_id=job.id, task=following, kind=following.kind))
        case outcomes.Prepared():
            _record_preparation(session, job, record, outcome)
        case outcomes.Listed(line):
            job.commits = line.pack()
        case outcomes.Weighed(hints):
            job.hints = hints.pack()
        case outcomes.Described(commits):
            job.described = commits
        case outcomes.Ran():
            _record_runs(session, record, outcome)
        case outcomes.BuildEnded():
            _record_build(session, job, record, outcome)
        case outcomes.Explained(answer, files) | outcomes.Reduced(answer, files):
            publish(session, job, answer, files)
        case outcomes.BuildLost(digest):
            _record_loss(session, record, digest)
        case outcomes.Conflicted():
            record.state, record.fault, record.note = "failed", "conflict", "the revert does not apply cleanly"
        case outcomes.HandedBack():
            record.state, record.finished_at, record.attempts = "pending", None, record.attempts - 1
        case outcomes.Failed():
            retry_or_give_up(service, session, job, record, outcome)
        case _:
            assert_never(outcome)


def _record_preparation(session: Session, job: Job, record: TaskRecord, prepared: outcomes.Prepared) -> None:
    is_first, scope = job.recipe is None, prepared.scope
    if isinstance(scope, Ends):  # the releases that were shown before the clone stay
        job.ends, job.release_list = scope, job.release_list if job.recipe == prepared.recipe else None
    else:
        job.release_list = scope
    job.recipe, job.placement = prepared.recipe, prepared.placement
    record.note = inherit_runs(session, job) if is_first else None


def _record_runs(session: Session, record: TaskRecord, ran: outcomes.Ran) -> None:
    task = record.task
    assert isinstance(task, RunTarget) and record.node
    made = Provenance(toolchain=ran.toolchain, configuration=task.configuration, node=record.node, gpu=ran.gpu)
    session.add_all(
        RunRecord(job_id=record.job_id, work_id=record.id, target=task.target, facts=run, provenance=made)
        for run in ran.runs
    )


def _record_build(session: Session, job: Job, record: TaskRecord, ended: outcomes.BuildEnded) -> None:
    task = record.task
    assert isinstance(task, BuildTarget) and job.recipe
    recipe = recipe_for(job, task).model_copy(update={"build_tools": task.build_tools})  # the job's may have moved on
    if recipe == job.recipe and ended.instructions:  # after an upgrade, its earlier runs only steer
        job.recipe = recipe.model_copy(update={"instructions": ended.instructions})
    record.cpu_seconds, record.cache_hits, record.cache_misses = ended.cpu_seconds, ended.cache_hits, ended.cache_misses
    if not ended.digest:
        record.fault, record.note = "unbuildable", f"does not build: {BuildError.read(ended.output).line}"
    build = add_build(session, recipe, task.target, ended, record.node)
    build.job_id, build.is_upkeep = job.id, bool(job.grid and job.grid.every == 1)


def _record_loss(session: Session, record: TaskRecord, digest: str) -> None:
    task = record.task
    assert isinstance(task, OnToolchain)
    record.state, record.fault, record.note = "dropped", "build_lost", "the stored build is gone or damaged"
    mark_lost(session, digest, task.on.store)

"""Writes what a task reported, or a goal answered, into its job, inside the job's transition."""

from typing import assert_never

from sqlalchemy import update
from sqlalchemy.orm import Session

from app.builds.records import add_build, mark_lost, recipe_for
from app.db.models import Artifact, Job, OpenedMerge, RunRecord, TaskRecord, now
from app.jobs.follow_ups import publish
from app.jobs.inheritance import inherit_runs
from app.jobs.retries import retry_or_give_up
from app.jobs.service import Service
from app.model.builds.errors import BuildError
from app.model.evidence import Provenance
from app.model.history import pack
from app.model.scripts import SOURCE_ARCHIVE
from app.model.setup import Setup
from app.planner.findings import Answer, Choice
from app.planner.pass_search import NoPass
from app.planner.tasks import BuildTarget, OnToolchain, RunTarget, reproducer_of
from app.queue import outcomes
from app.report.passes import explanation_of
from app.report.reduction import declined
from app.report.trial import trial_of


def record_outcome(service: Service, session: Session, job: Job, record: TaskRecord, outcome: outcomes.Outcome) -> None:
    record.state, record.lease_token, record.finished_at, record.note = "done", None, now(), None
    match outcome:
        case outcomes.Fetched():
            _record_source(session, job, outcome)
        case outcomes.Isolated(answer, files):
            publish(session, job, answer, files)
        case outcomes.Prepared():
            _record_preparation(session, job, record, outcome)
        case outcomes.Listed(line):
            job.commits, job.merges = pack(line.commits), pack(sorted(line.merges))
        case outcomes.Opened(inside, hints):
            session.merge(OpenedMerge(job_id=job.id, commit=inside.merges[-1], inside=inside, hints=hints.pack()))
        case outcomes.Weighed(hints):
            job.hints = hints.pack()
        case outcomes.Described(commits):
            job.described = commits
        case outcomes.Ran():
            _record_runs(session, job, record, outcome)
        case outcomes.BuildEnded():
            _record_build(session, job, record, outcome)
        case outcomes.Explained(answer, files) | outcomes.Reduced(answer, files):
            publish(session, job, answer, files)
        case outcomes.BuildLost(digest):
            _record_loss(session, record, digest)
        case outcomes.Conflicted(reason):
            record.state, record.fault, record.note = "failed", "conflict", reason
        case outcomes.HandedBack():
            record.state, record.finished_at, record.attempts = "pending", None, record.attempts - 1
        case outcomes.Failed():
            retry_or_give_up(service, job, record, outcome)
        case _:
            assert_never(outcome)


def _record_preparation(session: Session, job: Job, record: TaskRecord, prepared: outcomes.Prepared) -> None:
    key, setup = reproducer_of(record.task, job.spec).key, prepared.setup
    if (earlier := job.setups.get(key)) and earlier.recipe == setup.recipe:  # the releases that were shown stay
        setup = earlier.model_copy(update={"placement": setup.placement, "usage": setup.usage})
    if earlier and earlier.usage != setup.usage and _is_more(setup, earlier):
        session.execute(update(RunRecord).filter_by(job_id=job.id, reproducer=key).values(is_withdrawn=True))
    job.setups, job.ends = job.setups | {key: setup}, prepared.ends or job.ends
    if not job.is_choosing:
        record.note = _adopt_setup(session, job)


def _is_more(setup: Setup, earlier: Setup) -> bool:
    """Then the runs so far lacked something."""
    return setup.recipe.needs != earlier.recipe.needs or setup.placement.toolkits != earlier.placement.toolkits


def _record_source(session: Session, job: Job, fetched: outcomes.Fetched) -> None:
    assert job.spec.source
    pinned = job.spec.source.model_copy(update={"revision": fetched.commit})
    job.untried_spec, job.spec = job.submitted_spec, job.spec.model_copy(update={"source": pinned})
    session.add(Artifact(job_id=job.id, name=SOURCE_ARCHIVE, content=fetched.archive))


def record_answer(session: Session, job: Job, answer: Answer) -> None:
    if isinstance(answer, Choice):
        job.untried_spec, job.spec, job.trial = job.submitted_spec, answer.spec, trial_of(answer, job.spec)
        _adopt_setup(session, job)
    elif isinstance(answer.why, NoPass):
        publish(session, job, explanation_of(answer.why, answer.on), {})
    else:
        publish(session, job, declined(answer.why, answer.on), {})


def _adopt_setup(session: Session, job: Job) -> str | None:
    """Returns what the user should know."""
    if not (setup := job.setups.get(job.spec.reproducer.key)):
        return None
    is_first, job.recipe, job.placement = job.recipe is None, setup.recipe, setup.placement
    return inherit_runs(session, job) if is_first else None


def _record_runs(session: Session, job: Job, record: TaskRecord, ran: outcomes.Ran) -> None:
    task = record.task
    assert isinstance(task, RunTarget) and record.node
    made = Provenance(
        toolchain=ran.toolchain, configuration=task.configuration, node=record.node, gpu=ran.gpu, tests=ran.tests
    )
    key = reproducer_of(task, job.spec).key
    session.add_all(
        RunRecord(job_id=job.id, work_id=record.id, target=task.target, reproducer=key, facts=run, provenance=made)
        for run in ran.runs
    )


def _record_build(session: Session, job: Job, record: TaskRecord, ended: outcomes.BuildEnded) -> None:
    task = record.task
    assert isinstance(task, BuildTarget) and job.recipe
    recipe = recipe_for(job, task).model_copy(update={"build_tools": task.build_tools})  # the job's may have moved on
    if recipe == job.recipe and ended.instructions:  # after an upgrade, its earlier runs no longer count
        job.recipe = recipe.model_copy(update={"instructions": ended.instructions})
    record.cpu_seconds, record.cache_hits, record.cache_misses = ended.cpu_seconds, ended.cache_hits, ended.cache_misses
    if not ended.digest:
        record.fault, record.note = "unbuildable", f"does not build: {BuildError.read(ended.output).line}"
    build = add_build(session, recipe, task.target, ended, record.node)
    build.job_id, build.release = job.id, task.release
    build.is_upkeep = bool(job.coverage and job.coverage.every == 1 and not task.release)


def _record_loss(session: Session, record: TaskRecord, digest: str) -> None:
    task = record.task
    assert isinstance(task, OnToolchain)
    record.state, record.fault, record.note = "dropped", "build_lost", "the stored build is gone or damaged"
    mark_lost(session, digest, task.on.store)

"""Reading all that is known about a job into the planner's input."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from app.builds.records import attempts_for, kept_up_by
from app.db.models import OPEN_TASKS, Artifact, Job, OpenedMerge, RunRecord, TaskRecord, now
from app.jobs.service import Service
from app.model.evidence import Observation
from app.model.history import Carried, Inside, Line
from app.model.nodes import NodeInfo, Requirements
from app.model.result import Cost, Explanation
from app.model.scripts import SOURCE_ARCHIVE
from app.model.targets import Target, Tree, tree_of
from app.model.trees import Trees
from app.model.usage import Usage
from app.planner.ordering.hints import Hints
from app.planner.snapshot import Facts, Snapshot, Timing
from app.planner.tasks import BuildTarget, GivenUp, ListReleases, RunTarget, builders, reproducer_of, takers

_RIVAL_TASKS_PER_NODE = 8
_MOST_BUILDS_AT_ONCE = 4  # fifty would make four times the builds, to save three rounds


def snapshot_of(
    service: Service, session: Session, job: Job, records: Sequence[TaskRecord], nodes: Sequence[NodeInfo]
) -> Snapshot:
    runs, line = evidence_of(session, job.id), job.line
    probes = [(record.task.target, record) for record in records if isinstance(record.task, BuildTarget | RunTarget)]
    met = [*(target for target, _ in probes), *(run.target for run in runs)]
    entered = session.scalars(select(OpenedMerge).filter_by(job_id=job.id)).all() if line and line.merges else []
    met += _derived_trees(job.ends.carried, line, (each.inside for each in entered)) if job.ends and line else []
    builds = attempts_for(service, session, job, line, met) if job.ends else []
    has_source = Artifact.job_id == job.id, Artifact.name == SOURCE_ARCHIVE
    return Snapshot(
        spec=job.spec,
        by_reproducer=_facts(job, runs, records),
        is_choosing=job.is_choosing,
        has_source=bool(job.spec.source and session.scalar(select(exists().where(*has_source)))),
        known_usage=Usage() if job.recipe else _usage_before(session, job),
        one_file=job.one_file,
        ends=job.ends,
        line=line,
        opened={each.commit: (each.inside, Hints.unpack(each.hints)) for each in entered},
        known_good=job.known_good,
        builds=builds,
        kept_up=kept_up_by(session, job, nodes, builds),
        in_flight=frozenset(target for target, record in probes if record.state in OPEN_TASKS and _is_own(job, record)),
        described={info.commit: info for info in job.described},
        explanation=job.explanation,
        reduction=job.reduction,
        spent=cost_of(session, job, records, job.carried),
        hours=sum(map(_seconds_of_work, records)) / 3600,
        hints=Hints.unpack(job.hints) if job.hints else None,
        nodes=nodes,
        slots=_slots(session, job, nodes) if job.ends else 1,
        timings=[
            Timing((record.finished_at - record.started_at).total_seconds(), record.cache_misses)
            for record in records
            if record.cache_misses is not None and record.started_at and record.finished_at
        ],
    )


def _derived_trees(carried: Carried, line: Line, insides: Iterable[Inside]) -> Iterator[Tree]:
    """That the job might build, beside the commits of its line. Another job may have built them."""
    own = Trees(carried, line)
    yield from map(own.of, line.commits if carried.commits else ())
    for inside in insides:
        yield from map(own.of, inside.commits)
        yield from map(Trees(carried, merges=inside.merges).of, inside.commits)


def _facts(job: Job, runs: Sequence[RunRecord], records: Sequence[TaskRecord]) -> dict[str, Facts]:
    """By reproducer."""
    setups, refusals = dict(job.setups), dict[str, GivenUp]()
    observations, given_up = defaultdict(list), defaultdict[str, dict[Target, GivenUp]](dict)
    if job.recipe:
        own = job.spec.reproducer.key
        setups[own] = setups[own].model_copy(update={"recipe": job.recipe})
        if job.one_file and job.one_file.command:  # it takes the same toolchains, and no GPU
            placement = setups[own].placement.model_copy(update={"architectures": ()})
            small = job.spec.on_one_file(job.one_file.command).reproducer.key
            setups[small] = setups[own].model_copy(update={"placement": placement})
    for run in runs:
        observations[run.reproducer].append(Observation(run.target, run.facts, run.provenance, run.work_id is None))
    for record in records:
        if record.state == "failed" and record.fault:
            key, cause = (
                reproducer_of(record.task, job.spec).key,
                GivenUp(record.fault, record.note or "", record.field),
            )
            if isinstance(record.task, BuildTarget):  # then no reproducer has it
                for each in setups:
                    given_up[each][record.task.target] = cause
            elif isinstance(record.task, RunTarget):
                given_up[key][record.task.target] = cause
            elif isinstance(record.task, ListReleases):
                refusals[key] = cause
    return {
        key: Facts(setups.get(key), refusals.get(key), observations[key], given_up[key]) for key in setups | refusals
    }


def _usage_before(session: Session, job: Job) -> Usage:
    earlier = session.get(Job, job.continues) if job.continues else None
    setup = earlier.setups.get(job.spec.reproducer.key) if earlier else None
    return setup.usage if setup else Usage()


def evidence_of(session: Session, job_id: str) -> Sequence[RunRecord]:
    standing = select(RunRecord).where(RunRecord.job_id == job_id, ~RunRecord.is_withdrawn)
    return session.scalars(standing.order_by(RunRecord.id)).all()


def _seconds_of_work(record: TaskRecord) -> float:
    if record.state == "pending" or not record.started_at:
        return 0
    end = min(filter(None, [record.finished_at or now(), record.lease_expires]))
    return max((end - record.started_at).total_seconds(), 0)


def _is_own(job: Job, record: TaskRecord) -> bool:
    """A run of another configuration's build is no reason to build that commit."""
    return not isinstance(record.task, RunTarget) or record.task.configuration == (job.recipe and job.recipe.key)


def _slots(session: Session, job: Job, nodes: Sequence[NodeInfo]) -> int:
    """The job's even share of the nodes that can build for it."""
    if len(own := {node.id for node in builders(Requirements.of(job.spec, job.placement), nodes)}) < 2:
        return 1
    others = select(TaskRecord.job_id, TaskRecord.task).join(Job).where(TaskRecord.state.in_(OPEN_TASKS))
    others = others.where(Job.id != job.id, Job.coverage.is_(None), Job.owner.is_(None))
    tasks = session.execute(others.limit(_RIVAL_TASKS_PER_NODE * len(own)))
    rivals = {job_id for job_id, task in tasks if any(node.id in own for node in takers(task, nodes))}
    return min(math.ceil(len(own) / (1 + len(rivals))), len(own) if job.coverage else _MOST_BUILDS_AT_ONCE)


def cost_of(session: Session, job: Job, records: Sequence[TaskRecord], carried: Carried) -> Cost:
    """A second try at a commit that does not build is not another build."""
    builds = [record for record in records if record.cpu_seconds is not None]
    commits = [(r.task.target, r.fault or r.id) for r in builds if isinstance(r.task, BuildTarget)]
    are_trials = [carried.is_trial_revert(target) for target, _ in set(commits)]
    own_runs = select(func.count()).where(RunRecord.job_id == job.id, RunRecord.work_id.is_not(None))
    if trial := job.trial:  # it counts those of the other candidates
        own_runs = own_runs.where(RunRecord.reproducer == job.spec.reproducer.key)
    return Cost(
        builds=are_trials.count(False),
        reverts=are_trials.count(True),
        runs=(session.scalar(own_runs) or 0) + (trial.runs if trial else 0),
        build_cpu_seconds=round(sum(record.cpu_seconds or 0 for record in builds), 2),
    )


def to_weigh(session: Session, job_id: str, failing: str) -> tuple[Line, list[RunRecord], Explanation | None]:
    job = session.get_one(Job, job_id)
    assert job.line
    runs = [run for run in evidence_of(session, job_id) if run.target == tree_of(failing)]
    return job.line, runs, job.explanation


def shadowed_so_far(session: Session, job_id: str) -> tuple[str, ...]:
    """By the first commit that the job ran, which is the end that it trusts."""
    runs = session.execute(select(RunRecord.id, RunRecord.target).where(RunRecord.job_id == job_id))
    first = min((number for number, target in runs if isinstance(target, Tree)), default=None)
    return session.get_one(RunRecord, first).facts.shadowed if first else ()

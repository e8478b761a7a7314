"""What ties a job to others: those that go on from it, and the evidence that it took over."""

from typing import NamedTuple

from sqlalchemy import select

from app.db.models import Build, Job, RunRecord
from app.jobs.service import Service
from app.jobs.submission import find_job
from app.model.result import JobResult, State
from app.model.targets import Tree

_MOST_SUCCESSORS = 10
_MOST_RUNS = 20


class Successor(NamedTuple):
    id: str
    state: State
    purpose: str


def successors(service: Service, job: JobResult) -> list[Successor]:
    """Newest first, without the follow-ups, whose answers are copied into the job itself."""
    others = Job.continues == job.id, Job.id.not_in([later.id for later in job.follow_ups])
    query = select(Job.id, Job.state, Job.spec).where(*others).order_by(Job.created_at.desc()).limit(_MOST_SUCCESSORS)
    with service.db.read() as session:
        rows = session.execute(query).all()
    return [
        Successor(later, state, spec.only or (spec.find if spec.find != job.spec.find else "resume"))
        for later, state, spec in rows
    ]


def evidence_on(service: Service, job_id: str, commit: Tree) -> str:
    """What the commit printed in the job's runs, inherited or not, or else in the build that failed."""
    with service.db.read() as session:
        job = find_job(session, job_id)
        of_commit = select(RunRecord.facts).filter_by(job_id=job_id, target=commit).order_by(RunRecord.id)
        if runs := session.scalars(of_commit.limit(_MOST_RUNS)).all():
            return "".join(
                f"Run {number}, {step.name}: {'timed out' if step.timed_out else f'exit code {step.exit_code}'}\n"
                + "".join(f"{line}\n" for line in step.output.splitlines())
                for number, run in enumerate(runs, 1)
                for step in run.steps
            )
        # Builds are shared by all projects, and a public page must show no other's.
        verdicts = [*job.progress.verdicts, *(verdict for merge in job.progress.merges for verdict in merge.verdicts)]
        if not (job.recipe and any(verdict.tree == commit.key for verdict in verdicts)):
            return ""
        failed = select(Build.output).filter_by(family=job.recipe.family, target=commit, digest=None)
        return session.scalar(failed.order_by(Build.id.desc()).limit(1)) or ""

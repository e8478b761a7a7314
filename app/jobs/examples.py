"""A job's failing toolchain and its criterion, worked out anew from its evidence."""

from sqlalchemy import select

from app.db.models import TaskRecord
from app.errors import InputError
from app.jobs.service import Service
from app.jobs.snapshots import snapshot_of
from app.jobs.submission import files_of, find_job
from app.model.targets import Target
from app.planner.example import Example
from app.report.export import bundle


def example_of(service: Service, job_id: str, like: Target | None = None) -> Example:
    with service.db.read() as session:
        job, example = find_job(session, job_id), None
        if job.recipe:
            records = session.scalars(select(TaskRecord).filter_by(job_id=job_id)).all()
            nodes = service.nodes_for(session, job.owner)
            example = Example.of(snapshot_of(service, session, job, records, nodes), like)
    if example is None:
        raise InputError(f"No toolchain has shown the failure of job {job_id}; take a job in which one has.")
    return example


def export(service: Service, job_id: str) -> bytes:
    example = example_of(service, job_id)
    with service.db.read() as session:
        return bundle(example.criterion, files_of(session, job_id), example.good, example.target)

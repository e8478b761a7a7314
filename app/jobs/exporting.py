"""A job as a folder that stands alone, with the criterion that its evidence gives."""

from sqlalchemy import select

from app.db.models import TaskRecord
from app.errors import InputError
from app.jobs.service import Service
from app.jobs.snapshots import snapshot_of
from app.jobs.submission import files_of, find_job
from app.planner.case import Case
from app.report.export import bundle


def export(service: Service, job_id: str) -> bytes:
    with service.db.read() as session:
        job, files = find_job(session, job_id), files_of(session, job_id)
        records = session.scalars(select(TaskRecord).filter_by(job_id=job_id)).all()
        case = Case(snapshot_of(service, session, job, records, service.nodes_for(session, job.owner)))
    if not (example := (case.failing_commit or case.failing_release) if job.recipe else None):
        raise InputError(f"No toolchain has shown the failure of job {job_id}; take a job in which one has.")
    return bundle(job.spec, example.criterion, files, example.good, example.target)

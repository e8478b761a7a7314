"""A job as a folder that stands alone, with the criterion that its evidence gives."""

from sqlalchemy import select

from app.db.models import TaskRecord
from app.errors import InputError
from app.jobs.service import Service
from app.jobs.snapshots import snapshot_of
from app.jobs.submission import find_job, folder_of
from app.planner.case import Case
from app.report.export import bundle


def export(service: Service, job_id: str) -> bytes:
    """Of a project, the one file that fails, where there is one."""
    with service.db.read() as session:
        job = find_job(session, job_id)
        records = session.scalars(select(TaskRecord).filter_by(job_id=job_id)).all()
        case = Case(snapshot_of(service, session, job, records, service.nodes_for(session, job.owner)))
        case = case.searched if job.recipe else case
        files = folder_of(session, job_id, case.snapshot.candidate.files if case.snapshot.candidate else ())
    if case.spec.lit:
        raise InputError(f"Job {job_id} runs each commit's own tests; give `git bisect run` your build's llvm-lit.")
    if not (example := (case.failing_commit or case.failing_release) if job.recipe else None):
        raise InputError(f"No toolchain has shown the failure of job {job_id}; take a job in which one has.")
    return bundle(case.spec, example.criterion, files, example.good, example.target)

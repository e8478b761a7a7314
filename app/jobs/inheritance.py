"""A job that goes on from another takes over its runs."""

from sqlalchemy.orm import Session

from app.db.models import Artifact, Job, RunRecord
from app.jobs.follow_ups import publish
from app.jobs.snapshots import evidence_of


def inherit_runs(session: Session, job: Job) -> str | None:
    """Each keeps its provenance, by which the planner weighs it. Returns what the user should know."""
    earlier = session.get(Job, job.continues) if job.continues else None
    while earlier and earlier.continues and not earlier.recipe:  # never prepared, so it inherited nothing itself
        earlier = session.get(Job, earlier.continues)
    if not (earlier and earlier.recipe and job.recipe):
        return None
    if earlier.placement.toolkits != job.placement.toolkits:
        return "the earlier job's runs are left out, since its GPU toolkit differed"
    one_file = earlier.one_file if earlier.one_file and earlier.one_file.command else None
    keys = [job.spec.reproducer.key]
    if one_file and one_file.command:
        keys.append(job.spec.on_one_file(one_file.command).reproducer.key)
    for run in (run for run in evidence_of(session, earlier.id) if run.reproducer in keys):
        same = {name: getattr(run, name) for name in ("target", "reproducer", "facts", "provenance")}
        session.add(RunRecord(job_id=job.id, **same))
    for found in filter(None, [one_file, None if job.spec.only else earlier.explanation]):
        files = {name: session.get_one(Artifact, (earlier.id, name)).content for name in found.files}
        publish(session, job, found, files)
    if earlier.recipe.key != job.recipe.key:
        return "the earlier job's runs on commits do not count, since its build flags or tools differed"
    return None

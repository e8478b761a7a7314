"""Builds that are no longer trusted, and all that rests on them."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from app.db.models import Build, Job, RunRecord, now
from app.jobs.service import Service
from app.jobs.transition import advance
from app.model.result import OPEN_STATES, Conclusion
from app.model.targets import tree_of

_AT_ONCE = 500


class Forgotten(NamedTuple):
    builds: int
    answers: list[str]
    """The ids of the ended jobs whose conclusions rested on one."""


def forget_builds(service: Service, builds: Sequence[Build]) -> Forgotten:
    """Their runs no longer count. Each node makes its next such build from nothing: see `generation_of`."""
    jobs: dict[str, set[str]] = {}
    for start in range(0, len(builds), _AT_ONCE):
        with service.db.write() as session:
            some = builds[start : start + _AT_ONCE]
            own = update(Build).where(Build.id.in_([build.id for build in some]))
            session.execute(own.values(store=None, series=None, forgotten_at=now()))
            for run in _runs_on(session, some):
                run.is_withdrawn = True
                jobs.setdefault(run.job_id, set()).add(run.target.key)
    answers = [job_id for job_id, targets in jobs.items() if _put_in_doubt(service, job_id, targets)]
    with service.db.read() as session:
        still_open = session.scalars(select(Job.id).where(Job.state.in_(OPEN_STATES), Job.recipe.is_not(None))).all()
    for job_id in still_open:  # one may be about to run such a build
        advance(service, job_id)
    return Forgotten(len(builds), answers)


def generation_of(service: Service, family: str) -> str:
    """What a workspace or ccache holds from an earlier one is not used, since it may be what spoiled a build."""
    with service.db.read() as session:
        last = session.scalar(select(func.max(Build.forgotten_at)).where(Build.family == family))
    return f"watched-{last.timestamp() if last else 0}"


def _runs_on(session: Session, builds: Sequence[Build]) -> list[RunRecord]:
    toolchains = {(build.target, build.digest) for build in builds}
    runs = session.scalars(select(RunRecord).where(RunRecord.target.in_([build.target for build in builds])))
    return [run for run in runs if (run.target, run.provenance.toolchain) in toolchains]


def _put_in_doubt(service: Service, job_id: str, targets: set[str]) -> bool:
    with service.db.write() as session:
        job = session.get_one(Job, job_id, with_for_update={"key_share": True})
        if not (job.conclusion and (edges := sorted(targets & _rested_on(job.conclusion)))):
            return False
        tree = tree_of(edges[0])
        note = f"This answer is in doubt: the build of {tree} was withdrawn later. Resume the job to check it."
        notes = (note, *(other for other in job.conclusion.notes if other != note))
        job.conclusion = job.conclusion.model_copy(update={"notes": notes})
        job.version += 1
    return True


def _rested_on(end: Conclusion) -> set[str | None]:
    return {end.good, end.bad, end.good_tree, end.bad_tree}

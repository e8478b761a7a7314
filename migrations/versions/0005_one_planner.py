"""Each run names its reproducer, and a job keeps a setup for each. The planner now asks for a job's first task too."""

import hashlib
import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_JSON = sa.JSON(none_as_null=True)
_JOBS = sa.table(
    "jobs",
    sa.column("id"),
    sa.column("state"),
    *(sa.column(name, _JSON) for name in ("spec", "trial", "recipe", "placement", "ends", "release_list", "setups")),
)
_RUNS = sa.table("runs", sa.column("job_id"), sa.column("reproducer"))
_WORK = sa.table(
    "work", sa.column("id"), sa.column("job_id"), sa.column("kind"), sa.column("state"), sa.column("task", _JSON)
)


def upgrade() -> None:
    op.add_column("jobs", sa.Column("setups", _JSON, nullable=False, server_default="{}"))
    op.add_column("runs", sa.Column("reproducer", sa.String(), nullable=False, server_default=""))
    op.add_column("work", sa.Column("field", sa.String(), nullable=True))
    connection = op.get_bind()
    for job in connection.execute(sa.select(_JOBS).where(_JOBS.c.recipe.is_not(None))).all():
        key = _key_of(job.spec)
        values: dict[str, Any] = {"setups": {key: _setup_of(job)}}
        if job.spec.get("symptom") and not job.trial:  # it went on from a job that had chosen
            values["trial"] = {"readings": 0, "runs": 0, "shown_on": None}
        connection.execute(_JOBS.update().where(_JOBS.c.id == job.id).values(values))
        connection.execute(_RUNS.update().where(_RUNS.c.job_id == job.id).values(reproducer=key))
    # Open tasks of these kinds lack what they now carry. The sweeper has their jobs planned anew.
    outdated = _WORK.c.kind.in_(("try", "explain", "reduce")) & _WORK.c.state.in_(("pending", "running"))
    connection.execute(_WORK.update().where(outdated).values(state="dropped"))
    op.execute(
        "UPDATE work SET lease_token = NULL, finished_at = started_at WHERE state = 'dropped' AND finished_at IS NULL"
    )
    connection.execute(_WORK.update().where(_WORK.c.kind == "try").values(kind="releases", task={"kind": "releases"}))
    op.drop_column("jobs", "release_list")
    op.alter_column("jobs", "grid", new_column_name="coverage")


def _key_of(spec: dict[str, Any]) -> str:
    scripts = {name: spec[name] for name in ("command", "run", "reference", "control") if spec.get(name)}
    return hashlib.sha256(json.dumps(scripts).encode()).hexdigest()[:16]


def _setup_of(job: Any) -> dict[str, Any]:
    if listed := job.release_list:
        versions = [*listed["versions"], listed["good"], listed["bad"]]
    else:
        versions = [tag["version"] for tag in job.ends["releases"]] if job.ends else []
    offers = [[version] for version in dict.fromkeys(versions) if version]
    return {"recipe": job.recipe, "placement": job.placement, "offers": offers}

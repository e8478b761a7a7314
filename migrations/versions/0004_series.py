"""Builds lie in series. Those of earlier releases were taken on trust, and go."""

import json
import re

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_PASSWORD = re.compile(r"(?<=://)[^\s/\"'<>:]*:[^\s/\"'<>]+(?=@)")


def upgrade() -> None:
    _add_series()
    op.execute("DELETE FROM builds")
    with op.batch_alter_table("builds") as builds:
        builds.drop_column("used_at")
        builds.add_column(sa.Column("series", sa.String(), nullable=True))
        builds.add_column(sa.Column("is_upkeep", sa.Boolean(), nullable=False))
        builds.add_column(sa.Column("listed_in", sa.String(), nullable=True))
        builds.add_column(sa.Column("check", sa.String(), nullable=True))
        for moment in ("checked_at", "evicted_at", "forgotten_at"):
            builds.add_column(sa.Column(moment, sa.DateTime(timezone=True), nullable=True))
        builds.create_index(op.f("ix_builds_series_listed_in"), ["series", "listed_in"])
        builds.create_index(op.f("ix_builds_listed_in_series"), ["listed_in", "series"])
        builds.create_index(op.f("ix_builds_family_forgotten_at"), ["family", "forgotten_at"])
    op.add_column("runs", sa.Column("is_withdrawn", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.execute("UPDATE work SET known_attempts = 0")
    op.execute("UPDATE jobs SET commits = NULL, kind = NULL WHERE grid IS NOT NULL AND finished_at IS NOT NULL")
    _hide_passwords()


def _add_series() -> None:
    op.create_table(
        "series",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("store", sa.String(), nullable=False),
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("is_remote", sa.Boolean(), nullable=False),
        sa.Column("project", sa.String(), nullable=True),
        sa.Column("local_repo", sa.String(), nullable=True),
        sa.Column("mirror", sa.String(), nullable=True),
        sa.Column("recipe", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("configuration", sa.String(), nullable=False),
        sa.Column("is_sandboxed", sa.Boolean(), nullable=False),
        sa.Column("latest", sa.String(), nullable=True),
        sa.Column("builds", sa.Integer(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("first_size", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("used_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_series")),
    )


def _hide_passwords() -> None:
    """An error of a published store quoted its address, and went into the job and its log."""
    connection, quoted = op.get_bind(), "%The store of builds failed%://%@%"
    texts = [("jobs", "headline"), ("work", "note"), ("log_chunks", "text"), ("jobs", "error")]
    for table, column in texts:
        rows = sa.table(table, sa.column("id"), sa.column(column, sa.JSON if column == "error" else sa.String))
        found = sa.select(rows).where(sa.cast(rows.c[column], sa.Text).like(quoted))
        for number, value in connection.execute(found).all():
            hidden = json.loads(_PASSWORD.sub("[secret]", json.dumps(value)))
            connection.execute(rows.update().where(rows.c.id == number).values({column: hidden}))
    # The words by which a job is found hold its headline.
    jobs = sa.table("jobs", sa.column("id"), sa.column("words"))
    for number, words in connection.execute(sa.select(jobs).where(jobs.c.words.ilike(quoted))).all():
        connection.execute(jobs.update().where(jobs.c.id == number).values(words=_PASSWORD.sub("[secret]", words)))

"""A job keeps the one file that was taken out of its project, and a build may serve as a release."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("one_file", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("builds", sa.Column("release", sa.String(), nullable=True))
    op.create_index(op.f("ix_builds_release"), "builds", ["release"])

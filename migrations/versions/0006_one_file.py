"""A job keeps the one file that was taken out of its project."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("one_file", sa.JSON(none_as_null=True), nullable=True))

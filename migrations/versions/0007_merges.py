"""A job knows which of its commits are merges, and keeps what those that it has entered brought."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("merges", sa.LargeBinary(), nullable=True))
    op.create_table(
        "opened_merges",
        sa.Column("job_id", sa.String(), nullable=False),
        sa.Column("commit", sa.String(), nullable=False),
        sa.Column("inside", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("hints", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_opened_merges_job_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id", "commit", name=op.f("pk_opened_merges")),
    )

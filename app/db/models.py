"""The tables. A change here needs a migration."""

import secrets
from datetime import UTC, datetime
from typing import Any, ClassVar, Literal

from pydantic import TypeAdapter
from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    MetaData,
    String,
    TypeDecorator,
    false,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, validates

from app.db.clock import now as now
from app.db.words import searchable
from app.model.builds.needs import Needs
from app.model.builds.recipe import BuildTools, Recipe
from app.model.evidence import Provenance
from app.model.gpu.equipment import Equipment, Placement
from app.model.history import Carried, CommitInfo, Ends, Inside, Line, unpack
from app.model.nodes import NodeInfo
from app.model.result import (
    Conclusion,
    DeliveryState,
    Explanation,
    Fault,
    Kind,
    OneFile,
    Problem,
    Progress,
    Reduction,
    ReleaseVerdict,
    State,
    Trial,
)
from app.model.run import Run
from app.model.setup import Setup
from app.model.spec import JobSpec
from app.model.targets import Target, target_of
from app.planner.goals.build_ahead import Coverage
from app.planner.tasks import Task

TaskState = Literal["pending", "running", "done", "failed", "dropped"]
CheckResult = Literal["same", "differs", "unrepeatable", "failed"]
OPEN_TASKS = ("pending", "running")


class Moment(TypeDecorator[datetime]):
    """SQLite forgets time zones."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class AsJson(TypeDecorator[Any]):
    """One of the domain's values, as JSON."""

    impl = JSON(none_as_null=True)
    cache_ok = True

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self.shape = shape
        self._adapter: TypeAdapter[Any] = TypeAdapter(shape)

    def process_bind_param(self, value: Any, dialect: Dialect) -> Any:
        return None if value is None else self._adapter.dump_python(value, mode="json")

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        return None if value is None else self._adapter.validate_python(value)


class TargetKey(TypeDecorator[Target]):
    """Text, so that it can be indexed."""

    impl = String
    cache_ok = True

    def process_bind_param(self, value: Target | None, dialect: Dialect) -> str | None:
        return value.key if value else None

    def process_result_value(self, value: str | None, dialect: Dialect) -> Target | None:
        return target_of(value) if value else None


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {datetime: Moment, Literal: String}


def _belongs_to(table: str, **options: Any) -> Any:
    return mapped_column(ForeignKey(f"{table}.id", ondelete="CASCADE"), **options)


class Token(Base):
    __tablename__ = "tokens"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    scopes: Mapped[list[str]] = mapped_column(JSON, default=list)
    # The server's defaults hold where these are absent.
    reads_per_minute: Mapped[int | None]
    submissions_per_minute: Mapped[int | None]
    open_jobs: Mapped[int | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    revoked_at: Mapped[datetime | None]


class Job(Base):
    __tablename__ = "jobs"
    __table_args__ = (
        *(
            Index(None, *first, "created_at", "id")
            for first in ((), ("state",), ("kind",), ("project",), ("token_id",))
        ),
        Index(None, "words", postgresql_using="gin", postgresql_ops={"words": "gin_trgm_ops"}),
    )

    id: Mapped[str] = mapped_column(primary_key=True, default=lambda: secrets.token_hex(6))
    title: Mapped[str]
    project: Mapped[str]
    state: Mapped[State] = mapped_column(default="queued")
    version: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[datetime] = mapped_column(default=now)
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    # As submitted.
    spec: Mapped[JobSpec] = mapped_column(AsJson(JobSpec))
    token_id: Mapped[int | None] = mapped_column(ForeignKey("tokens.id"))
    idempotency_key: Mapped[str | None] = mapped_column(unique=True)
    continues: Mapped[str | None] = mapped_column(index=True)
    changes: Mapped[str | None]  # to that job, as they were asked for
    known_good: Mapped[str | None]  # by the job that it continues
    local_repo: Mapped[str | None]
    owner: Mapped[str | None]  # the node of the `culprit run` that alone may work on it
    coverage: Mapped[Coverage | None] = mapped_column(AsJson(Coverage))  # while it only builds ahead
    notify: Mapped[list[str]] = mapped_column(JSON, default=list)

    # Once the planner has chosen one of its candidates.
    trial: Mapped[Trial | None] = mapped_column(AsJson(Trial))
    untried_spec: Mapped[JobSpec | None] = mapped_column(AsJson(JobSpec), deferred=True)  # which that one replaced

    # Reported by workers.
    setups: Mapped[dict[str, Setup]] = mapped_column(AsJson(dict[str, Setup]), default=dict)  # by reproducer
    ends: Mapped[Ends | None] = mapped_column(AsJson(Ends))
    recipe: Mapped[Recipe | None] = mapped_column(AsJson(Recipe))  # its setup's, until an upgrade changes it
    placement: Mapped[Placement] = mapped_column(AsJson(Placement), default=Placement())
    commits: Mapped[bytes | None] = mapped_column(deferred=True, deferred_group="line")
    merges: Mapped[bytes | None] = mapped_column(deferred=True, deferred_group="line")  # among those
    hints: Mapped[bytes | None] = mapped_column(deferred=True)  # dropped when the job ends
    described: Mapped[tuple[CommitInfo, ...]] = mapped_column(AsJson(tuple[CommitInfo, ...]), default=())
    explanation: Mapped[Explanation | None] = mapped_column(AsJson(Explanation))
    reduction: Mapped[Reduction | None] = mapped_column(AsJson(Reduction))
    one_file: Mapped[OneFile | None] = mapped_column(AsJson(OneFile))
    follow_ups: Mapped[list[str]] = mapped_column(JSON, default=list)  # the ids of jobs

    # Derived from the evidence at each transition.
    progress: Mapped[Progress] = mapped_column(AsJson(Progress), default=Progress())
    releases: Mapped[tuple[ReleaseVerdict, ...]] = mapped_column(AsJson(tuple[ReleaseVerdict, ...]), default=())
    conclusion: Mapped[Conclusion | None] = mapped_column(AsJson(Conclusion))
    error: Mapped[Problem | None] = mapped_column(AsJson(Problem))
    kind: Mapped[Kind | None]
    commit: Mapped[str | None] = mapped_column(index=True)
    headline: Mapped[str | None]
    words: Mapped[str] = mapped_column(default="")
    candidates: Mapped[bytes | None] = mapped_column(deferred=True)  # the conclusion's, if they are many

    @validates("title", "headline")
    def _keep_searchable(self, name: str, value: str) -> str:
        self.words = searchable(value, self.headline) if name == "title" else searchable(self.title, value)
        return value

    @property
    def is_choosing(self) -> bool:
        return self.spec.symptom is not None and self.trial is None and not self.coverage

    @property
    def line(self) -> Line | None:
        return Line(unpack(self.commits), self.spec.seeks_fix, {*unpack(self.merges)}) if self.commits else None

    @property
    def carried(self) -> Carried:
        return self.ends.carried if self.ends else Carried()

    @property
    def submitted_spec(self) -> JobSpec:
        return self.untried_spec or self.spec


class JobFile(Base):
    __tablename__ = "job_files"

    job_id: Mapped[str] = _belongs_to("jobs", primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes]


class OpenedMerge(Base):
    """A merge that a job's search has entered."""

    __tablename__ = "opened_merges"

    job_id: Mapped[str] = _belongs_to("jobs", primary_key=True)
    commit: Mapped[str] = mapped_column(primary_key=True)
    inside: Mapped[Inside] = mapped_column(AsJson(Inside))
    hints: Mapped[bytes]


class Artifact(Base):
    """A file that a job made for its user."""

    __tablename__ = "artifacts"

    job_id: Mapped[str] = _belongs_to("jobs", primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes]


class TaskRecord(Base):
    """One thing for a worker to do."""

    __tablename__ = "work"
    __table_args__ = (
        # Two jobs never make the same build at once.
        Index(
            "uq_work_running_build",
            "build_key",
            unique=True,
            sqlite_where=text("state = 'running'"),
            postgresql_where=text("state = 'running'"),
        ),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[str] = _belongs_to("jobs", index=True)
    task: Mapped[Task] = mapped_column(AsJson(Task))
    kind: Mapped[str]  # the task's, for counting
    build_key: Mapped[str | None]
    known_attempts: Mapped[int] = mapped_column(default=0)  # at that build, when it was planned

    state: Mapped[TaskState] = mapped_column(default="pending", index=True)
    attempts: Mapped[int] = mapped_column(default=0)
    not_before: Mapped[datetime] = mapped_column(default=now)
    node: Mapped[str | None]
    lease_token: Mapped[str | None]
    lease_expires: Mapped[datetime | None]

    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None] = mapped_column(index=True)
    note: Mapped[str | None]
    fault: Mapped[Fault | None]
    field: Mapped[str | None]  # the job's key that is at fault
    cpu_seconds: Mapped[float | None]
    cache_hits: Mapped[int | None]
    cache_misses: Mapped[int | None]


class LogChunk(Base):
    __tablename__ = "log_chunks"

    id: Mapped[int] = mapped_column(primary_key=True)
    work_id: Mapped[int] = _belongs_to("work", index=True)
    text: Mapped[str]


class Build(Base):
    """One attempt. It is shared by all jobs, even if it failed."""

    __tablename__ = "builds"
    __table_args__ = (
        *(Index(None, "family", second) for second in ("target", "id", "forgotten_at")),
        Index(None, "series", "listed_in"),
        Index(None, "listed_in", "series"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    family: Mapped[str]
    configuration: Mapped[str]  # the recipe's key, which covers its exact needs and its version
    target: Mapped[Target] = mapped_column(TargetKey)
    node: Mapped[str]
    job_id: Mapped[str | None]
    needs: Mapped[Needs] = mapped_column(AsJson(Needs))
    digest: Mapped[str | None] = mapped_column(index=True)  # names the artifact; absent if the build failed
    store: Mapped[str | None] = mapped_column(index=True)  # absent once the artifact is gone
    output: Mapped[str] = mapped_column(default="")
    created_at: Mapped[datetime] = mapped_column(default=now)
    series: Mapped[str | None]  # no foreign key: it may be evicted before its builder has reported
    is_upkeep: Mapped[bool] = mapped_column(default=False)  # made by a worker that keeps every commit built
    release: Mapped[str | None] = mapped_column(index=True)  # the version as which it serves
    listed_in: Mapped[str | None]  # the store whose public index names it
    check: Mapped[CheckResult | None]  # against a build from nothing
    checked_at: Mapped[datetime | None]
    evicted_at: Mapped[datetime | None]
    forgotten_at: Mapped[datetime | None]


class Series(Base):
    """A folder of a store, with builds of one configuration that share their files."""

    __tablename__ = "series"

    name: Mapped[str] = mapped_column(primary_key=True)
    store: Mapped[str]
    key: Mapped[bytes]
    is_remote: Mapped[bool] = mapped_column(default=False)  # it lies in the store that `builds.published` names
    project: Mapped[str | None]
    local_repo: Mapped[str | None]
    mirror: Mapped[str | None]
    recipe: Mapped[Recipe] = mapped_column(AsJson(Recipe))
    configuration: Mapped[str]
    is_sandboxed: Mapped[bool] = mapped_column(default=True)

    latest: Mapped[str | None]  # the digest of the build that the next one is compressed against
    builds: Mapped[int] = mapped_column(default=0)
    size: Mapped[int] = mapped_column(BigInteger, default=0)
    first_size: Mapped[int] = mapped_column(BigInteger, default=0)
    created_at: Mapped[datetime] = mapped_column(default=now)
    used_at: Mapped[datetime] = mapped_column(default=now)


IN_SERIES = Build.series == Series.name


class RunRecord(Base):
    __tablename__ = "runs"

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[str] = _belongs_to("jobs", index=True)
    work_id: Mapped[int | None] = _belongs_to("work", index=True)  # absent if inherited
    target: Mapped[Target] = mapped_column(TargetKey)
    reproducer: Mapped[str]  # its key
    facts: Mapped[Run] = mapped_column(AsJson(Run))
    provenance: Mapped[Provenance] = mapped_column(AsJson(Provenance))
    is_withdrawn: Mapped[bool] = mapped_column(default=False, server_default=false())  # with its build


class Node(Base):
    """A worker process."""

    __tablename__ = "nodes"

    id: Mapped[str] = mapped_column(primary_key=True)
    store: Mapped[str]
    private: Mapped[bool]  # works only on the jobs that it owns
    equipment: Mapped[Equipment] = mapped_column(AsJson(Equipment), default=Equipment())
    build_tools: Mapped[BuildTools] = mapped_column(AsJson(BuildTools))
    seen_at: Mapped[datetime]
    draining: Mapped[bool] = mapped_column(default=False)

    @property
    def info(self) -> NodeInfo:
        return NodeInfo(self.id, self.store, self.build_tools, self.equipment, self.private)


class ProjectRefs(Base):
    """A project's releases and branches as a worker last saw them, to offer to users."""

    __tablename__ = "project_refs"

    project: Mapped[str] = mapped_column(primary_key=True)
    names: Mapped[list[str]] = mapped_column(JSON)


class Outbox(Base):
    __tablename__ = "outbox"

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[str] = _belongs_to("jobs", index=True)
    channel: Mapped[str]
    state: Mapped[DeliveryState] = mapped_column(default="pending", index=True)
    attempts: Mapped[int] = mapped_column(default=0)
    not_before: Mapped[datetime] = mapped_column(default=now)
    error: Mapped[str | None]

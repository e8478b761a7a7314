import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import MetaData, create_engine, text

import app.db.github  # noqa: F401 - its tables
from app.db.database import Database, alembic_config
from app.db.models import Base
from app.errors import MachineError
from app.jobs.listing import Filter, list_jobs
from app.jobs.results import job_file
from app.queue.sweeper import sweep
from app.settings import load_settings
from app.tokens import find_token
from tests.migrations.store import BINARY, SCRIPTS, contents
from tests.support.inline import InlineNode
from tests.support.projects import OTHER, make_history
from tests.support.releases import letters


@pytest.fixture(params=["sqlite", "postgres"])
def empty(request, monkeypatch):
    if request.param == "postgres":
        monkeypatch.setenv("CULPRIT_DATABASE_URL", request.getfixturevalue("postgres").new_database())
    database = Database(load_settings())
    yield database
    database.engine.dispose()


def restore(stored, database, home):
    with closing(sqlite3.connect(home / "culprit.db")) as sqlite:
        sqlite.executescript(stored["dump"])
    if database.embedded:
        return
    with create_engine(f"sqlite:///{home}/culprit.db").connect() as source, database.engine.begin() as target:
        command.upgrade(alembic_config(target), stored["revision"])
        (tables := MetaData()).reflect(source)
        target.execute(text("SET LOCAL TIME ZONE 'UTC'"))
        for table in tables.sorted_tables:
            target.execute(table.delete())
            for row in source.execute(table.select()).mappings():
                target.execute(table.insert(), {name: value for name, value in row.items() if value is not None})
            if "id" in table.c and table.c.id.type.python_type is int:
                target.execute(text(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}"))


def holds(new, old):
    """A later release may add keys, at any depth."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


def test_the_migrations_make_the_tables_of_the_models(empty):
    empty.migrate()
    empty.migrate()
    with empty.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_database_from_a_newer_release_is_refused(empty):
    empty.migrate()
    with empty.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(MachineError, match="newer Culprit"):
        empty.migrate()


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("0*.json.gz")), ids=lambda path: path.name[:4])
def test_a_stored_database_opens_whole_and_its_open_job_ends(path, empty, home, open_service, host, repo):
    restore(stored := json.loads(gzip.decompress(path.read_bytes())), empty, home)
    empty.migrate()
    service, jobs = open_service(), stored["jobs"]
    for job in jobs.values():
        assert holds(contents(service, job["id"]), job), job["state"]
    assert job_file(service, jobs["finished"]["id"], "input.bc") == BINARY
    assert find_token(service.db, stored["token"]).name == "example"

    history = make_history(repo, SCRIPTS)
    node = InlineNode(service, host)
    sweep(service)
    resumed = node.finish(jobs["unfinished"]["id"])
    assert resumed.conclusion.commit == jobs["finished"]["conclusion"]["commit"] == history.commits[10]


def test_earlier_builds_go_and_so_does_a_password_that_an_error_quoted(empty, home, open_service):
    restore(stored := json.loads(gzip.decompress(Path(__file__).with_name("0003.json.gz").read_bytes())), empty, home)
    leak = "The store of builds failed (GET http://team:hunter2@example.org/index); check 'builds.published'."
    failed = stored["jobs"]["failed"]["id"]
    with empty.write() as session:
        values = {"leak": leak, "error": json.dumps({"kind": "machine", "message": leak}), "job": failed}
        session.execute(text("UPDATE jobs SET error = :error, headline = :leak, words = :leak WHERE id = :job"), values)
        session.execute(text("UPDATE work SET note = :leak"), values)
        session.execute(text("UPDATE log_chunks SET text = :leak"), values)
    empty.migrate()
    service = open_service()
    shown = json.dumps([contents(service, job["id"]) for job in stored["jobs"].values()])
    assert "hunter2" not in shown + list_jobs(service).model_dump_json() and "[secret]@example.org" in shown
    assert not list_jobs(service, Filter("hunter2")).jobs
    with empty.read() as session:
        assert session.scalar(text("SELECT count(*) FROM builds")) == 0


def test_open_jobs_on_releases_go_on_from_each_stage_of_a_report(empty, home, request):
    """The sample has a finished job, and ones that wait for their trial, their runs, their pass and their reduction."""
    stored = json.loads(gzip.decompress(Path(__file__).with_name("reports-0003.json.gz").read_bytes()))
    restore(stored, empty, home)
    empty.migrate()
    failing = {"llc": f"grep -q bug a.ll && [[ $* = *-O2* ]] || exit 0; echo Stack dump:; {OTHER}"}
    node, jobs = request.getfixturevalue("node_on")({"llc": "true"}, failing, failing), stored["jobs"]
    finished = jobs.pop("finished report")
    opened = contents(node.service, finished["id"])
    assert holds(opened, finished | {"steps": opened["steps"]}) and len(opened["steps"]) == len(finished["steps"])

    sweep(node.service)
    assert node.finish(jobs.pop("before its reduction")["id"]).reduction.is_smaller
    for job in (node.finish(job["id"]) for job in jobs.values()):
        assert (letters(job.releases), job.spec.command, bool(job.explanation)) == ("gbb", "llc -O2 a.ll", True)

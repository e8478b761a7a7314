"""Stores a database of today's format for later releases to open: `python -m tests.migrations.store`."""

import gzip
import json
import os
import sqlite3
import tempfile
from pathlib import Path

from app.jobs.results import job_result, read_logs
from app.jobs.service import Service
from app.settings import load_settings
from app.tokens import create_token
from tests.support.inline import InlineNode
from tests.support.projects import BAD, GOOD, UNBUILDABLE, make_history
from workers.packages.host import Host

SCRIPTS = [GOOD] * 6 + [UNBUILDABLE] + [GOOD] * 3 + [BAD] * 6
BINARY = bytes(range(256))


def contents(service, job_id):
    result = job_result(service, job_id).model_dump(mode="json")
    return result | {"log": [piece.text for piece in read_logs(service, job_id)]}


def fill(service, history):
    node, ends = InlineNode(service, Host.prepare(service.settings, print)), {"good": history.commits[0], "bad": "main"}
    finished = node.bisect(title="Größe", files={"input.bc": BINARY}, bad_when={"output": "Width"}, **ends).id
    failed = node.bisect(bad="no-such-branch").id
    unfinished = node.submit(build={"optimize": True}, **ends)
    for _ in range(7):
        node.step()
    node.retire()
    jobs = {"finished": finished, "failed": failed, "unfinished": unfinished}
    return {"token": create_token(service.db, "example"), "jobs": {n: contents(service, i) for n, i in jobs.items()}}


def main():
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        os.environ.update(CULPRIT_HOME=home, CULPRIT_CONFIG="", CULPRIT_DATABASE_URL="", CULPRIT_BROKER_URL="")
        Path(home, "culprit.toml").write_text('toolkits = []\n[projects.llvm]\nrepo = "repo"\nrelease_channel = ""\n')
        service = Service(load_settings())
        service.db.migrate()
        expected = fill(service, make_history(Path(home, "repo"), SCRIPTS))
        database = sqlite3.connect(f"{home}/culprit.db")
        (revision,) = database.execute("SELECT version_num FROM alembic_version").fetchone()
        stored = {"revision": revision, "dump": "\n".join(database.iterdump()), **expected}
    Path(__file__).with_name(f"{revision}.json.gz").write_bytes(gzip.compress(json.dumps(stored).encode(), mtime=0))


if __name__ == "__main__":
    main()

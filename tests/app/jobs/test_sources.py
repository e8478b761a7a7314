"""A job's project, fetched from git."""

import os
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from app.errors import InputError
from app.jobs.submission import Origin, submit
from app.model.submission import Submission
from examples.history import History
from tests.support.processes import culprit
from tests.support.releases import letters, list_releases

ON_RELEASES = {"command": "tool; cat top lib/inner", "stop_after": "releases"}
TOOLS = {"tool": "llc", "llc": "true"}


@pytest.fixture
def project(tmp_path):
    """It has a submodule, and has moved on since its tag v1."""
    library, top = History(tmp_path / "git/library"), History(tmp_path / "git/top")
    pinned = library.commit("Start", {"inner": "pinned\n"})
    library.commit("Go on", {"inner": "newer\n"})
    top.git("-c", "protocol.file.allow=always", "submodule", "add", "../library", "lib")
    top.git("-C", "lib", "checkout", "--quiet", pinned)
    top.git("add", "lib")
    top.git("tag", "v1", top.commit("Start", {"top": "first\n"}))
    top.commit("Go on", {"top": "second\n"})
    return top


@pytest.fixture
def served(project, tmp_path):
    """The URL of the folder that holds both repositories."""
    for name in ("top", "library"):
        subprocess.run(["git", "clone", "-q", "--bare", tmp_path / "git" / name, tmp_path / "www" / name], check=True)
        subprocess.run(["git", "-C", tmp_path / "www" / name, "update-server-info"], check=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "www")) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def allow(home, *hosts, size_mb=512):
    with (home / "culprit.toml").open("a") as config:
        config.write(f"[sources]\nhosts = {[*hosts]}\nsize_mb = {size_mb}\n")


def test_a_server_fetches_the_revision_with_its_submodules_and_keeps_its_hash(home, served, project, node_on):
    allow(home, served)
    job = node_on(TOOLS).bisect(source={"git": f"{served}/top", "revision": "v1"}, **ON_RELEASES)
    assert (letters(job.releases), job.releases[0].output) == ("g", "first\npinned\n")
    assert job.spec.source.revision == project.git("rev-parse", "v1")


def test_a_path_serves_on_this_machine_and_the_jobs_files_are_laid_over_it(home, project, tmp_path):
    list_releases(home, {"14.0.0": TOOLS})
    (tmp_path / "top").write_text("mine\n")
    (job := tmp_path / "job.toml").write_text(
        'command = "tool; cat top lib/inner"\nfiles = "top"\nsource.git = "git/top"'
    )
    assert "| mine\n  | pinned\n" in culprit("releases", job, "--output").stdout


@pytest.mark.parametrize("address", ["{served}/top", "{path}", "file://{path}", "ext::sh -c true"])
def test_a_server_refuses_any_address_that_the_operator_has_not_allowed(served, project, service, address):
    job = Submission(source={"git": address.format(served=served, path=project.folder)}, **ON_RELEASES)
    with pytest.raises(InputError, match=r"sources\.hosts"):
        submit(service, job, Origin())


def test_nor_may_a_submodule_lead_elsewhere(home, project, tmp_path, request, node_on):
    project.commit("Move", {".gitmodules": f'[submodule "lib"]\npath = lib\nurl = {tmp_path}/git/library\n'})
    allow(home, served := request.getfixturevalue("served"))
    job = node_on(TOOLS).bisect(source={"git": f"{served}/top"}, **ON_RELEASES)
    assert (job.error.kind, job.releases) == ("input", ()) and "sources.hosts" in job.error.message


@pytest.mark.parametrize(
    ("source", "cause"),
    [({"revision": "v9"}, "has no revision v9"), ({"git": "/typo"}, "check the address"), ({}, "exceeds 1 MiB")],
)
def test_what_cannot_be_fetched_is_the_jobs_error_with_its_cause(home, project, request, node_on, source, cause):
    if not source:
        project.commit("Grow", {"large": os.urandom(1 << 20).hex()})
    allow(home, served := request.getfixturevalue("served"), size_mb=1)
    job = node_on(TOOLS).bisect(source=source | {"git": served + source.get("git", "/top")}, **ON_RELEASES)
    assert (job.error.kind, job.error.field) == ("input", "source") and cause in job.error.message

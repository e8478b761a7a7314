"""What a stranger's executor, or build script, cannot do."""

import contextlib
import io
import resource
import secrets
import socket
import zipfile

import psutil
import pytest

from app.config import Limits
from app.errors import InputError, MachineError
from app.jobs.results import read_logs
from app.model.submission import Submission
from tests.support.archives import tar
from tests.support.projects import BAD, CMAKE, GOOD, make_history
from tests.support.releases import learned
from workers.context import TaskContext
from workers.packages.host import Host
from workers.run.executor import Executor
from workers.run.toolchain import Toolchain

FILL_A_MEMFD = """import os, time
memory = os.memfd_create("held")
for _ in range(100): os.write(memory, bytes(1 << 20))
time.sleep(60)"""


@pytest.fixture
def toolchain(home):
    (tool := home / "toolchain/bin/tool").parent.mkdir(parents=True)
    tool.write_text("original")
    return home / "toolchain"


@pytest.fixture
def run(host, toolchain):
    def run_command(command, limits=None, **fields):
        job = Submission(command=command, **fields)
        return Executor(job.spec, job.files, host, Limits(**limits or {}), TaskContext()).run(
            Toolchain(toolchain, True)
        )

    return run_command


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server.getsockname()[1]
        with pytest.raises(BlockingIOError):
            server.accept()


def test_it_sees_neither_the_workers_environment_nor_its_files(run, home, monkeypatch):
    monkeypatch.setenv("CULPRIT_DATABASE_URL", "postgresql://user:hunter2@db/culprit")
    (home / "scratch/other-job").mkdir(parents=True)
    for place in (home / "secret", home / "scratch/other-job/secret"):
        place.write_text("hunter2")
    output = run(
        f"env; cat /proc/*/environ /proc/*/root{home}/secret; grep -r '' {home} /tmp; ls {__file__}"
    ).outcome.output
    assert "PATH=" in output
    assert "original" in output
    assert "hunter2" not in output
    assert "No such file" in output.splitlines()[-1]


def test_it_finds_what_scripts_expect_of_a_machine(run):
    outcome = run(
        "ulimit -c $(ulimit -Hc) && whoami && id -gn && echo kept > /var/tmp/a && cat /var/tmp/a"
        " && python3 -c 'import socket; print(socket.gethostbyname(\"localhost\"))' && ulimit -Hc"
    ).outcome
    *names, core_limit = outcome.output.split()
    assert names == ["culprit", "culprit", "kept", "127.0.0.1"]
    assert (core_limit == "0") == (resource.getrlimit(resource.RLIMIT_CORE)[1] == 0)


def test_it_cannot_reach_a_listener(run, listener):
    assert "Connection refused" in run(f"echo hello > /dev/tcp/127.0.0.1/{listener}").outcome.output


def test_it_changes_nothing_outside_its_folder(run, host, toolchain, home):
    targets = [toolchain / "bin/tool", "/culprit/host/planted", "/usr/planted", home / "ccache/planted"]
    attempts = "".join(f"(mount -o remount,rw {t}; echo x > {t}) 2>/dev/null && echo wrote {t}; " for t in targets)
    assert run(f"{attempts} touch own /tmp/own && echo done").outcome.output == "done\n"
    assert (toolchain / "bin/tool").read_text() == "original"
    assert run("test -e own || test -e /tmp/own").outcome.exit_code == 1


@pytest.mark.parametrize("rest", ["", "sleep 600"], ids=["ends", "times out"])
def test_nothing_outlives_its_step(run, rest):
    name = secrets.token_hex(8)
    daemon = f"setsid bash -c 'touch up; exec -a {name} sleep 600' > /dev/null 2>&1 &"
    outcome = run(f"{daemon} until test -e up; do sleep 0.05; done; {rest}", timeout=3 if rest else 60).outcome
    assert outcome.timed_out == bool(rest)
    assert not [p for p in psutil.process_iter(["cmdline"]) if name in " ".join(p.info["cmdline"] or [])]


@pytest.mark.parametrize(
    ("command", "limits", "limit"),
    [
        ("yes", {"output_mb": 1}, "output"),
        ("while :; do sleep 600 & sleep 0.005; done", {"processes": 30}, "processes"),
        ("head -c 300M /dev/zero | tail -c 300M | sleep 600", {"memory_mb": 40}, "memory"),
        (f"python3 -c '{FILL_A_MEMFD}'", {"memory_mb": 40}, "memory"),
        ("cat /dev/zero > big", {"disk_mb": 4}, "disk"),
        ("while :; do head -c 1M /dev/zero > $(mktemp); sleep 0.02; done", {"disk_mb": 4}, "disk"),
    ],
)
def test_endless_use_meets_a_limit_and_gives_no_verdict(run, command, limits, limit):
    result = run(command, limits)
    assert result.outcome.limit == limit
    assert len(result.outcome.output) < 200_000
    assert learned(Submission(command=command, bad_when={"failed": True}), []).judge(result).verdict == "other"


def test_a_tool_that_the_toolchain_lacks_is_not_taken_from_the_system(run):
    assert run("llc --version").outcome.exit_code == 127


def test_a_whole_cmake_project_can_come_as_an_archive(run):
    with io.BytesIO() as packed:
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr(
                "p/CMakeLists.txt", "cmake_minimum_required(VERSION 3.20)\nproject(p NONE)\nmessage(hello)"
            )
        outcome = run("cmake -GNinja -S p -B b && ninja -C b", files={"P.ZIP": packed.getvalue()}).outcome
    assert outcome.succeeded
    assert "hello" in outcome.output


@pytest.mark.parametrize("way", ["dots", "absolute", "link"])
def test_an_archive_cannot_leave_the_jobs_folder(run, home, way):
    ways = {
        "dots": {"../../../planted": b"x"},
        "absolute": {f"{home}/planted": b"x"},
        "link": {"out": home, "out/planted": b"x"},
    }
    with contextlib.suppress(InputError):
        run("true", files={"a.tgz": tar(ways[way])})
    assert not list(home.parent.rglob("planted"))


def test_an_archive_cannot_expand_without_bound(run):
    with pytest.raises(InputError, match="exceeds the limit on disk"):
        run("true", {"disk_mb": 4}, files={"a.tgz": tar({"zeros": bytes(20 << 20)})})


@pytest.mark.parametrize("name", ["../x", "/etc/x", "a/../../x", "", "a\nb", "x" * 300])
def test_a_file_name_cannot_leave_the_jobs_folder(name):
    with pytest.raises(InputError, match="not a name inside the job's folder"):
        Submission.read({"command": "true", "files": {name: "x"}}, "The job")


def test_builds_are_sandboxed_too(node, repo, home, listener, monkeypatch):
    monkeypatch.setenv("CULPRIT_SLACK_WEBHOOK_URL", "https://hunter2")
    (home / "secret").write_text("hunter2")
    history = make_history(repo, [GOOD, BAD])
    snoop = f"env; cat {home}/secret; echo > /dev/tcp/127.0.0.1/{listener}"
    history.commit("Snoop", {"CMakeLists.txt": f'{CMAKE}execute_process(COMMAND bash -c "{snoop}")\n'})
    job = node.bisect(good=history.commits[0], bad="main")
    log = "".join(piece.text for piece in read_logs(node.service, job.id))
    assert "Connection refused" in log
    assert "hunter2" not in log


def test_without_a_working_sandbox_a_worker_refuses_jobs(host, tmp_path):
    (bwrap := tmp_path / "tools/bin/bwrap").parent.mkdir(parents=True)
    pieces = "printf 'bwrap: '; sleep 0.2; printf 'setting up uid map: Permission denied'; sleep 0.2; echo"
    bwrap.write_text(f"#!/bin/sh\nexec >&2\n{pieces}\nexit 1\n")
    bwrap.chmod(0o755)
    job = Submission(command="exit 1")
    blocked = Executor(job, {}, Host(host.home, tmp_path / "tools", True), Limits(), TaskContext())
    with pytest.raises(MachineError, match=r"The sandbox failed \(bwrap: setting up uid map.*allow"):
        blocked.run(Toolchain(tmp_path, False))

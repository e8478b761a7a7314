"""A site that allows user namespaces only. The limit is set in a user namespace of the test's own."""

import json
import secrets
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from app.errors import MachineError
from tests.support.processes import COMMAND
from tests.support.projects import BAD, CMAKE, GOOD, make_history
from workers.run.network import socket_filter

ATTEMPTS = """
import ctypes, multiprocessing, socket, sys
from socket import AF_UNIX, SOCK_DGRAM

def io_uring():
    if ctypes.CDLL(None, use_errno=True).syscall(425, 1, ctypes.create_string_buffer(120)) < 0:
        raise OSError(ctypes.get_errno(), "")

def accept():
    (server := socket.socket(AF_UNIX)).bind("")
    server.listen()
    server.setblocking(False)
    server.accept()

tcp, udp, name = int(sys.argv[1]), int(sys.argv[2]), "\\0" + sys.argv[3]
for attempt in (
    lambda: socket.create_connection(("127.0.0.1", tcp)),
    lambda: socket.socket(type=SOCK_DGRAM).sendto(b"x", ("127.0.0.1", udp)),
    lambda: socket.socket(AF_UNIX).connect(name),
    lambda: socket.socket(AF_UNIX, SOCK_DGRAM).sendto(b"x", name),
    lambda: socket.socketpair(type=SOCK_DGRAM)[0].sendto(b"x", name),
    accept,
    io_uring,
):
    try:
        attempt()
    except PermissionError:
        print("refused", end=" ")
with multiprocessing.Pool(1) as pool:  # as lit does
    print(pool.apply(abs, [-3]))
"""
# Its exit code counts the ways of 32-bit x86 to a socket that were refused.
OLD_CALLS = """
static int refused(int number, long first, long second) {
  __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(0) : "memory");
  return number == -1;
}
void _start(void) {
  static int tcp[] = {2, 1, 0};
  __asm__ volatile("syscall" : : "a"(60), "D"(refused(359, 2, 1) + refused(102, 1, (long)tcp)));
}
"""


def forbidding(kind, *arguments):
    script = f'echo 0 > /proc/sys/user/max_{kind}_namespaces && exec "$@"'
    command = ["unshare", "--map-root-user", "sh", "-c", script, "sh", *COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


@pytest.fixture
def listeners():
    """Their addresses. Afterwards none has heard anything."""
    name, opened = f"culprit-test-{secrets.token_hex(8)}", []
    with ExitStack() as closing:
        for family, address in ((socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, f"\0{name}")):
            for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
                opened.append(closing.enter_context(socket.socket(family, kind | socket.SOCK_NONBLOCK)))
                opened[-1].bind(address)
        for listener in opened[::2]:
            listener.listen()
        yield opened[0].getsockname()[1], opened[1].getsockname()[1], name
        for listener in opened:
            with pytest.raises(BlockingIOError):
                listener.accept() if listener in opened[::2] else listener.recv(1)


def test_neither_builds_nor_runs_reach_a_listener(listeners, repo, tmp_path):
    history = make_history(repo, [GOOD])
    attempts = "python3 {}/attempts.py {} {} {}".format
    cmake = f"{CMAKE}execute_process(COMMAND {attempts('${CMAKE_SOURCE_DIR}', *listeners)})\n"
    history.commit("Try the network", {"CMakeLists.txt": cmake, "attempts.py": ATTEMPTS, "tool.sh": BAD})
    (tmp_path / "attempts.py").write_text(ATTEMPTS)
    job = ["--good", history.commits[0], "--bad", "main", "-f", tmp_path / "attempts.py"]
    ended = forbidding("net", "run", *job, "--command", f"{attempts('.', *listeners)}; tool", "--json")
    assert "forbids network namespaces" in ended.stderr
    result = json.loads(ended.stdout)
    assert result["conclusion"]["commit"] == history.commits[1]
    pieces = map(json.loads, forbidding("net", "logs", result["id"], "--json").stdout.splitlines())
    kinds, logs = {step["id"]: step["kind"] for step in result["steps"]}, {"build": "", "run": ""}
    for piece in pieces:
        logs[kinds[piece["step"]]] = logs.get(kinds[piece["step"]], "") + piece["text"]
    assert f"{'refused ' * 7}3" in logs["build"]
    assert f"{'refused ' * 7}3" in logs["run"]


def test_the_filter_holds_for_32_bit_calls(host, tmp_path):
    (tmp_path / "calls.c").write_text(OLD_CALLS)
    (tmp_path / "filter").write_bytes(socket_filter(False))
    clang = [host.prefix / "bin/clang", "-fuse-ld=lld", "-static", "-nostdlib", "calls.c", "-o", "calls"]
    subprocess.run(clang, cwd=tmp_path, check=True)
    if subprocess.run(["./calls"], cwd=tmp_path).returncode:
        pytest.skip("This kernel takes no 32-bit calls.")
    with (tmp_path / "filter").open("rb") as program:
        filtered = [host.bwrap, "--unshare-user", "--ro-bind", "/", "/", "--seccomp", "0", tmp_path / "calls"]
        assert subprocess.run(filtered, stdin=program).returncode == 2


def test_a_worker_names_the_namespace_that_it_cannot_do_without():
    ended = forbidding("pid", "worker", "--idle-exit", 0)
    assert ended.returncode == 3
    assert "user.max_pid_namespaces is 0 here" in ended.stderr


def test_without_libseccomp_nothing_runs(monkeypatch):
    monkeypatch.delitem(sys.modules, "pyseccomp", raising=False)
    monkeypatch.setattr("ctypes.util.find_library", lambda name: "libc.so.6" if name == "c" else None)
    with pytest.raises(MachineError, match=r"max_net_namespaces.*libseccomp"):
        socket_filter.__wrapped__(False)

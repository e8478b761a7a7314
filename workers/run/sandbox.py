"""bubblewrap: no network, a clean environment, and only the folders that are named."""

import os
import re
import signal
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from app.errors import MachineError
from workers.context import TaskContext
from workers.run.network import cut_off
from workers.run.process import Bounds, Exit, supervise

ROOT = "/culprit"
SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
_IDENTITY = ("--hostname", "culprit", "--uid", "1000", "--gid", "1000")  # as the files in etc/ have it
_ETC = tuple(Path(__file__).with_name("etc").iterdir())
SEARCH_PATHS = ("PATH", "CPATH", "LIBRARY_PATH", "LD_LIBRARY_PATH")
_NAMESPACES = ("--unshare-user", "--unshare-ipc", "--unshare-pid", "--unshare-uts", "--unshare-cgroup-try")
_ISOLATION = (*_NAMESPACES, "--disable-userns", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--as-pid-1")
# The first process is a shell: it reaps its children, so their CPU time is counted, and a signal becomes 128+n.
# Its own remarks about them are silenced.
_FIRST_PROCESS = 'exec 3>&2 2>/dev/null; "$@" 2>&3 3>&-; exit $?'
# The setting that forbids a kind of namespace -> its value when it does, and the value that allows them.
_BLOCKERS = {
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    **{f"user.max_{kind}_namespaces": ("0", "15000") for kind in ("user", "mnt", "pid", "ipc", "uts", "cgroup")},
}


class Sandbox:
    """Without `bwrap` nothing is isolated, and each folder keeps its own path."""

    def __init__(self, bwrap: Path | None, scratch: Path) -> None:
        self._bwrap = bwrap
        self._mounts: list[str] = []
        self.needs_unix_sockets = False
        """Never for a stranger's program: without a network namespace, they also reach the node's abstract ones."""
        self._shown = [*_SYSTEM_FOLDERS, ROOT, "/dev", "/etc", "/proc"]
        self.env = {"PATH": ":".join(SYSTEM_PATH), "LC_ALL": "C.UTF-8"}
        self.env["HOME"] = self.env["TMPDIR"] = self.mount(scratch, "/tmp", writable=True)
        self.mount(scratch, "/var/tmp", writable=True)

    def mount(self, folder: Path, at: str | None = None, *, writable: bool = False) -> str:
        """Make a folder visible, and return its path inside. A relative `at` lies under one fixed root."""
        inside = str(Path(ROOT, at or folder))
        self._mounts += ["--bind" if writable else "--ro-bind", str(folder), inside]
        self._shown.append(inside)
        return inside if self._bwrap else str(folder)

    def shows(self, path: str) -> bool:
        return self._bwrap is None or any(map(Path(path).is_relative_to, self._shown))

    def add_device(self, device: Path) -> None:
        self._mounts += ["--dev-bind-try", str(device), str(device)]

    def extend(self, variable: str, folder: str) -> None:
        """Add a folder to the end of a search path."""
        self.env[variable] = ":".join(filter(None, [self.env.get(variable), folder]))

    def run(
        self, argv: Sequence[str], cwd: str, sink: Callable[[str], object], context: TaskContext, bounds: Bounds
    ) -> Exit:
        command = ["/bin/bash", "-c", f"{_backstops(bounds)}; {_FIRST_PROCESS}", "bash", *argv]
        if self._bwrap is None:
            return supervise(command, sink, context, bounds, env=self.env, cwd=Path(cwd))
        status_out, status_in = os.pipe()
        wrapper = [str(self._bwrap), *_ISOLATION, *_IDENTITY, "--json-status-fd", str(status_in)]
        wrapper += [word for folder in _SYSTEM_FOLDERS for word in _as_it_is(Path(folder), "--ro-bind-try")]
        wrapper += [word for file in _ETC for word in ("--ro-bind", str(file), f"/etc/{file.name}")]
        wrapper += ["--proc", "/proc", "--dev", "/dev", "--size", str(1 << 30), "--tmpfs", "/dev/shm", *self._mounts]
        wrapper += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", cwd, "--clearenv"]
        wrapper += [word for name, value in self.env.items() for word in ("--setenv", name, value)]
        last_output = ""

        def remember(text: str) -> None:
            nonlocal last_output
            last_output = (last_output + text)[-400:]  # bwrap writes its complaint in pieces
            sink(text)

        with os.fdopen(status_out, "rb") as status:
            try:
                with cut_off(self._bwrap, needs_unix_sockets=self.needs_unix_sockets) as (options, files):
                    command = [*wrapper, *options, "--", *command]
                    ended = supervise(command, remember, context, bounds, env={}, pass_fds=[status_in, *files])
            finally:
                os.close(status_in)
            # bwrap's own failures exit 1 too. It reports an exit code only for a command that really ran.
            if not ended.exceeded and b"exit-code" not in status.read():
                complaint = last_output.strip().rpartition("\n")[2] or "killed"
                raise MachineError(f"The sandbox failed ({complaint}); {_remedy()}.")
        return ended


class OpenSandbox(Sandbox):
    """For a user's own command. Nothing is hidden from it: only the toolchain's fixed paths are added."""

    def __init__(self, bwrap: Path | None) -> None:
        self._bwrap, self._mounts, self._shown, self.env = bwrap, [], [], {}

    def mount(self, folder: Path, at: str | None = None, *, writable: bool = False) -> str:
        return super().mount(folder, at, writable=writable) if at else str(folder)

    def run_here(self, argv: Sequence[str]) -> int:
        env = os.environ | {
            name: f"{value}:{os.environ[name]}" if name in SEARCH_PATHS and os.environ.get(name) else value
            for name, value in self.env.items()
        }
        # Set only inside, since a toolchain's libraries are not for bwrap.
        command = ["/usr/bin/env", *(f"{name}={env[name]}" for name in self.env), *argv]
        if self._bwrap:
            tops = [
                word for top in Path("/").iterdir() if top != Path(ROOT) for word in _as_it_is(top, "--dev-bind-try")
            ]
            command = [str(self._bwrap), "--die-with-parent", *tops, *self._mounts, "--", *command]
        with subprocess.Popen(command) as process:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the command, which may be a shell
            return 128 - code if (code := process.wait()) < 0 else code


def _as_it_is(path: Path, bind: str) -> list[str]:
    return ["--symlink", str(path.readlink()), str(path)] if path.is_symlink() else [bind, str(path), str(path)]


def _backstops(bounds: Bounds) -> str:
    """For what grows faster than the limits are polled. The kernel counts threads as processes."""
    if bounds.limits is None:
        return "ulimit -Sc 0"
    return f"ulimit -Sc 0; ulimit -f {(bounds.limits.disk_mb + 1) << 10} -u {bounds.limits.processes * 16} 2>/dev/null"


def _has_whole_proc() -> bool:
    """Linux allows a new /proc only while one is mounted of which nothing is covered."""
    mounts = Path("/proc/self/mountinfo").read_text(errors="replace")
    wholes = re.findall(r"(?m)^(\d+) \d+ \S+ / .* - proc ", mounts)
    covered = re.findall(r"(?m)^\d+ (\d+) \S+ \S+ (?!\S+/(?:binfmt_misc|fs/nfsd) )", mounts)  # those two hide nothing
    return bool(set(wholes) - set(covered))


def _remedy() -> str:
    for name, (blocking, allowing) in _BLOCKERS.items():
        setting = Path("/proc/sys", name.replace(".", "/"))
        if setting.exists() and setting.read_text().strip() == blocking:
            return f"{name} is {blocking} here, so allow it with `sudo sysctl -w {name}={allowing}`"
    if not _has_whole_proc():
        return "the container covers parts of /proc, so uncover them as docs/containers.md says"
    return "in a container, allow user namespaces as docker-compose.yml does, or run trusted jobs with --no-sandbox"

"""Checks each thing that a job depends on, by using it."""

import secrets
import shutil
from collections.abc import Callable
from pathlib import Path

from rich.text import Text

from app.errors import CulpritError, MachineError
from app.jobs.service import Service
from app.secrets import without_secrets
from app.settings import Settings, load_settings
from culprit.terminal import plain, print_lines, say
from culprit.wiring import open_service
from workers.context import TaskContext
from workers.gpus.pool import GpuPool
from workers.history.repository import require_git
from workers.packages.host import Host
from workers.run.process import Bounds
from workers.run.sandbox import SYSTEM_PATH
from workers.store.bucket import Bucket
from workers.store.room import store_place

_SMALL_PROGRAM = "printf '#include <string>\\nint main() {}' | clang++ -fuse-ld=lld -xc++ - -o program && ./program"
_LLVM_GB = 30


def examine() -> bool:
    settings = load_settings()
    checks: dict[str, Callable[[Settings], str]] = {
        "git": _git,
        "sandbox": _build_tools,
        "g++": _system_compiler,
        "disk": _disk,
        "store": _store,
        "database": _database,
        "broker": _broker,
        "gpus": _gpus,
        "projects": _projects,
        "slack": _slack,
    }
    healthy = True
    for name, check in checks.items():
        try:
            mark, detail = ("ok    ", "green"), check(settings)
        except (CulpritError, OSError) as error:
            mark, detail, healthy = ("FAILED", "red"), str(error), False
        print_lines([Text.assemble(mark, f" {name:9}", plain(detail))])
    return healthy


def _git(_settings: Settings) -> str:
    require_git()
    return str(shutil.which("git"))


def _build_tools(settings: Settings) -> str:
    host, output = Host.prepare(settings, say), list[str]()
    host.mend(TaskContext(say))
    with host.scratch() as folder:
        sandbox, tools = host.sandbox(folder)
        sandbox.env["PATH"] = f"{tools}/bin:{sandbox.env['PATH']}"
        if sandbox.run(["bash", "-c", _SMALL_PROGRAM], "/tmp", output.append, TaskContext(), Bounds(seconds=120)).code:
            raise MachineError(
                f"The compiler fails ({''.join(output).strip()[:200]}); delete {host.prefix} and try again."
            )
    return f"compiled and ran a program with the tools in {host.prefix}"


def _system_compiler(_settings: Settings) -> str:
    """Most jobs do without it, so its absence is no failure."""
    return shutil.which("g++", path=":".join(SYSTEM_PATH)) or (
        "absent: commits' runtimes and programs need its headers; run `sudo apt install g++` for such jobs"
    )


def _disk(settings: Settings) -> str:
    settings.home.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(settings.home).free >> 30
    return f"{free} GB free in {settings.home}" + (f"; LLVM wants about {_LLVM_GB}" if free < _LLVM_GB else "")


def _store(settings: Settings) -> str:
    (bucket := Bucket(place := store_place(settings))).write(trial := f"culprit-trial-{secrets.token_hex(4)}", b"")
    bucket.listing()
    bucket.remove([trial])
    return f"{without_secrets(place)} can be written and listed"


def _database(_settings: Settings) -> str:
    with open_service() as service, service.db.read() as session:
        return f"{service.db.engine.dialect.name}, up to date; workers running: {len(service.live_nodes(session))}"


def _broker(settings: Settings) -> str:
    return Service(settings).broker.reach()


def _gpus(settings: Settings) -> str:
    equipment = GpuPool(settings, Host.prepare(settings, say)).equipment
    if faulty := next((gpu for gpu in equipment.gpus if gpu.fault), None):
        raise MachineError(f"{faulty.make} failed its test kernel ({faulty.fault}); look at the driver's log.")
    cards = [f"{gpu.make} ({gpu.architecture})" for gpu in equipment.gpus]
    return f"{', '.join(cards) or 'none'}; toolkits: {', '.join(map(str, equipment.toolkits)) or 'none listed'}"


def _slack(settings: Settings) -> str:
    ways = {"a webhook": settings.slack_webhook_url, "a bot token": settings.slack_bot_token}
    return " and ".join(way for way, secret in ways.items() if secret) or "not set up"


def _projects(settings: Settings) -> str:
    for name, project in settings.operator.projects.items():
        folders = [folder / "bin" for folder in project.releases.values()]
        if project.is_local:
            folders.insert(0, Path(project.repo))
        if missing := [folder for folder in folders if not folder.is_dir()]:
            raise MachineError(f"{missing[0]} does not exist; correct the project {name} in the configuration.")
    return ", ".join(settings.operator.project_names)

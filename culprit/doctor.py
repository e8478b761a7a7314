"""Checks each thing that a job depends on, by using it."""

import secrets
import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from rich.text import Text

from app.errors import CulpritError, MachineError
from app.jobs.service import Service
from app.model.gpu.equipment import Equipment, Gpu
from app.secrets import without_secrets
from app.settings import Settings, load_settings
from culprit.gpu_trial import GpuTrial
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
        "projects": _projects,
        "slack": _slack,
    }
    passed = [_report(name, partial(check, settings)) for name, check in checks.items()]
    return all([*passed, _examine_gpus(settings)])


def _report(name: str, check: Callable[[], str]) -> bool:
    try:
        passed, detail = True, check()
    except (CulpritError, OSError) as error:
        passed, detail = False, str(error)
    print_lines([Text.assemble(("ok    ", "green") if passed else ("FAILED", "red"), f" {name:9}", plain(detail))])
    return passed


def _examine_gpus(settings: Settings) -> bool:
    """Last, since it may download a release and a toolkit."""
    host = cache(partial(Host.prepare, settings, say))
    pool = cache(lambda: GpuPool(settings, host()))

    def try_out(gpu: Gpu) -> str:
        with open_service() as service:
            return GpuTrial(service, host(), pool()).on(gpu)

    if not _report("gpus", lambda: _equipment(pool().equipment)):
        return False
    passed = [_report(f"gpu {number}", partial(try_out, gpu)) for number, gpu in enumerate(pool().equipment.gpus)]
    return all(passed)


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
        "absent: commits' runtimes and programs need its headers; install g++ (gcc-c++ on RHEL and SLES) for such jobs"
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


def _equipment(equipment: Equipment) -> str:
    toolkits = ", ".join(map(str, equipment.toolkits)) or "none, so jobs download one"
    return f"{len(equipment.gpus) or 'none'} found; toolkits: {toolkits}"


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

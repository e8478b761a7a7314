"""Folders of conda packages, installed once into the cache."""

import hashlib
import re
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any, TypeVar

import rattler
from rattler import exceptions

from app.errors import InputError, MachineError
from workers.blocking import complete
from workers.context import TaskContext
from workers.packages.installed import KEPT_FILE, Installed
from workers.packages.network import require_reachable

CONDA_FORGE = "conda-forge"
INDEX_SECONDS = 180
_INSTALL_SECONDS = 3600
_NETWORK_ERRORS = (
    exceptions.GatewayError,
    exceptions.FetchRepoDataError,
    exceptions.InstallerError,
    exceptions.IoError,
)
T = TypeVar("T")


def read_pins(path: Path) -> list[str]:
    return [line for line in path.read_text().splitlines() if line and not line.startswith("#")]


def environment(
    cache: Path,
    name: str,
    specs: Sequence[str],
    context: TaskContext,
    *,
    channel: str = CONDA_FORGE,
    seen_at: str | None = None,
    finish: Callable[[Path], object] | None = None,
    thorough: bool = False,
) -> Path:
    """Installed anew if damaged. `seen_at` is the path under which the programs will be run, if not their own."""
    identity = hashlib.sha256(repr((sorted(specs), channel, seen_at)).encode()).hexdigest()[:10]
    prefix = cache / "tools" / f"{name.replace(' ', '-')}-{identity}"

    def fill() -> None:
        install(cache, prefix, name, specs, context, channel=channel, seen_at=seen_at)
        if finish:
            finish(prefix)

    Installed(prefix, KEPT_FILE, thorough).ensure((), fill, context)
    return prefix


def install(
    cache: Path,
    prefix: Path,
    name: str,
    specs: Sequence[str],
    context: TaskContext,
    *,
    channel: str = CONDA_FORGE,
    seen_at: str | None = None,
) -> None:
    _require_channel(channel, context)
    records = _await(_solve(cache, channel, specs), name, context, INDEX_SECONDS)
    size = sum(record.size or 0 for record in records) >> 20
    context.announce(f"Installing {name} from {channel} into {prefix} (up to {size} MB to download)")
    linking = rattler.install(
        records, prefix, cache / "packages", show_progress=False, alternative_target_prefix=seen_at
    )
    _await(linking, name, context, _INSTALL_SECONDS)


def versions_of(
    cache: Path, channel: str, packages: Sequence[str], context: TaskContext, build: str = ""
) -> dict[str, set[str]]:
    _require_channel(channel, context)
    query = _gateway(cache).query([channel], [rattler.Subdir.current(), "noarch"], list(packages), recursive=False)
    records = [record for source in _await(query, "the list of releases", context, INDEX_SECONDS) for record in source]
    return {
        name: {str(r.version) for r in records if r.name.normalized == name and re.match(build, str(r.build))}
        for name in packages
    }


def _require_channel(channel: str, context: TaskContext) -> None:
    if (url := rattler.Channel(channel).base_url).startswith("http"):
        require_reachable(f"{url}noarch/repodata.json", context, INDEX_SECONDS)


def _solve(cache: Path, channel: str, specs: Sequence[str]) -> Coroutine[Any, Any, list[rattler.RepoDataRecord]]:
    return rattler.solve([channel], specs, _gateway(cache), virtual_packages=rattler.VirtualPackage.detect())


def _gateway(cache: Path) -> rattler.Gateway:
    return rattler.Gateway(cache_dir=cache / "index")


def _await(action: Coroutine[Any, Any, T], what: str, context: TaskContext, seconds: float) -> T:
    try:
        return complete(action, f"the download of {what}", context, seconds)
    except exceptions.SolverError as error:
        raise InputError(f"There are no packages for {what} on this machine ({_one_line(error)}).") from None
    except _NETWORK_ERRORS as error:
        raise MachineError(f"Could not download {what} ({_one_line(error)}); check the network and the disk.") from None


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:300]

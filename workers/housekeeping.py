"""Keeps the disk within the operator's bounds. All that is removed here can be made again, except for old logs."""

import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import delete, select

from app.builds.failures import forget_expired
from app.db.models import Job, LogChunk, TaskRecord, now
from app.jobs.service import Service
from workers.blocking import run
from workers.context import TaskContext
from workers.holding import remove_tree, remove_unless_held
from workers.packages.host import Host
from workers.packages.installed import PARTS_FILE
from workers.packages.inventory import PREFETCHED
from workers.run.process import disk_use
from workers.store.files import Files
from workers.store.stores import Stores

_GB = 10**9
_DAY_SECONDS = 24 * 3600


def tidy(service: Service, host: Host, stores: Stores) -> None:
    options = service.config.builds
    stores.tidy()
    Files(host.home).trim()
    _remove_abandoned_scratch(host)
    _trim_workspaces(host, options.workspaces_gb * _GB)
    _trim_releases(service.settings.cache, options.releases_gb * _GB)
    if options.shared_ccache and options.shared_ccache.is_dir():  # ccache bounds only its local folder by itself
        trim = ["--trim-dir", str(options.shared_ccache), "--trim-max-size", f"{options.ccache_gb}G"]
        run([host.prefix / "bin/ccache", *trim, "--trim-method", "mtime"], TaskContext()).check_returncode()
    forget_expired(service)
    old = select(TaskRecord.id).join(Job).where(Job.finished_at < now() - timedelta(days=options.log_days))
    with service.db.write() as session:
        session.execute(delete(LogChunk).where(LogChunk.work_id.in_(old)))


def _trim_workspaces(host: Host, most: float) -> None:
    """The most recently used one stays, whatever its size."""
    folders = [path for path in host.home.glob("workspaces/*") if path.is_dir()]
    folders.sort(key=lambda folder: folder.stat().st_mtime)
    sizes = {folder: disk_use(folder) for folder in folders if len(folders) > 1}
    for folder in folders[:-1]:
        if sum(sizes.values()) > most:
            with suppress(Timeout), FileLock(f"{folder}.lock", timeout=0), host.scratch() as wastebin:
                folder.rename(wastebin / folder.name)  # so that no build ever finds half a workspace
                del sizes[folder]


def _trim_releases(cache: Path, most: float) -> None:
    """The least recently used go first, but none that a run of the last day may still be using.

    Prefetched ones stay, since the node may have no way to fetch them again.
    """
    fetchable = (each for each in cache.glob(f"tools/*/{PARTS_FILE}") if not each.with_name(PREFETCHED).exists())
    listings = sorted(fetchable, key=lambda listing: listing.stat().st_mtime)
    idle = [listing.parent for listing in listings if time.time() - listing.stat().st_mtime > _DAY_SECONDS]
    sizes = {listing.parent: disk_use(listing.parent) for listing in listings} if idle else {}
    for folder in idle:
        if sum(sizes.values()) > most:
            with suppress(Timeout), FileLock(f"{folder}.lock", timeout=0):
                (folder / PARTS_FILE).unlink()
                remove_tree(folder)
                del sizes[folder]
    if len(sizes) < len(listings) and idle:
        _remove_unused_packages(cache)


def _remove_unused_packages(cache: Path) -> None:
    """Installed files are hard links into the cache of packages, which would otherwise keep their space."""
    for package in cache.glob("packages/*/"):
        is_linked = any(path.lstat().st_nlink > 1 for path in package.rglob("*") if path.is_file())
        if not is_linked and time.time() - package.stat().st_mtime > _DAY_SECONDS:
            remove_tree(package)


def _remove_abandoned_scratch(host: Host) -> None:
    """A folder in use is locked, from a moment after it is made."""
    for folder in host.home.glob("scratch/*/"):
        with suppress(FileNotFoundError):
            if time.time() - folder.stat().st_mtime > 60:
                remove_unless_held(folder)

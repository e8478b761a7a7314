"""Builds, each named by a digest of its toolchain. The database knows in which series each one lies."""

import contextlib
import secrets
from collections.abc import Collection, Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select, update

from app.builds.series import drop_series, mark_used
from app.db.models import IN_SERIES, Build, Series, now
from app.jobs.service import Service
from app.model.builds.recipe import Recipe
from app.model.nodes import SPARE
from app.planner.ordering.hints import Dependencies
from workers.context import TaskContext
from workers.packages.host import Host
from workers.store.bucket import Bucket, PublishedBucket, StoreError
from workers.store.files import Files
from workers.store.patches import DamagedError, checksum
from workers.store.products import Product
from workers.store.series import SeriesFolder
from workers.store.toolchains import RelinkError, add_toolchain, restore_toolchain

SERIES_PREFIX = "culprit-series-"
_IDENTITY = "culprit-store"
# A series ends with so many builds, or once the later ones weigh so much. Its first build is then paid for again.
_MOST_BUILDS = 1000
_GROWTH, _LEAST_GROWTH_BYTES = 2, 16 << 20
_SHARE_OF_THE_BOUND = 1 / 10


class BuildLostError(Exception):
    """The build is no longer in the store, or is damaged."""

    def __init__(self, digest: str) -> None:
        self.digest = digest


class Source(NamedTuple):
    """What a build was made from, but for its target. Those of one series agree in all of it."""

    project: str
    local_repo: str | None
    mirror: str
    recipe: Recipe


class Store:
    """Any of its methods may raise StoreError."""

    def __init__(self, service: Service, host: Host, place: str, *, is_spare: bool = False) -> None:
        self.service, self.host, self.bucket, self.is_spare = service, host, Bucket(place), is_spare
        self.id = ""
        """Once it is open. Nodes that have the same share the store, whatever path or URL each knows it by."""
        published = service.config.builds.published
        self.published = PublishedBucket(published) if published else None

    def open(self) -> None:
        if self.bucket.read(_IDENTITY) is None:
            self.bucket.write(_IDENTITY, secrets.token_hex(16).encode(), mode="create")
        self.id = self._id_now()

    def require_usable(self) -> None:
        """Also that it is still the same: a folder whose disk is no longer mounted looks merely empty."""
        if self.is_spare:
            self.open()
        elif self.id != self._id_now():
            raise StoreError("The store of builds was emptied or replaced; check 'builds.store'.")

    def series_of(self, digest: str, source: Source | None = None) -> Series | None:
        holders = select(Series).join(Build, IN_SERIES).where(Build.digest == digest, Series.store == self.id)
        with self.service.db.read() as session:
            found = session.scalars(holders.order_by(Series.is_remote, Build.id.desc()).limit(50))
            return next((series for series in found if source is None or self._is_for(series, source)), None)

    def folder_of(self, series: Series, context: TaskContext) -> SeriesFolder:
        bucket = self.published if series.is_remote and self.published else self.bucket
        return SeriesFolder(bucket, series.name, series.key, Files(self.host.home), context)

    def put(self, product: Product, source: Source, rank: datetime, context: TaskContext) -> str:
        """Gives its series. The lower its `rank`, the sooner it is evicted."""
        if series := self.series_of(product.digest, source):
            return series.name
        self.require_usable()
        for _ in range(2):  # a damaged series goes, so the second try is in a new one
            with contextlib.suppress(DamagedError):
                return self._add(self._open_series(source) or self._new_series(source), product, rank, context)
        raise StoreError("The store of builds loses what is written to it; check 'builds.store' and its size.")

    @contextlib.contextmanager
    def unpacked(self, digest: str, tools: Collection[str] | None, context: TaskContext) -> Iterator[Path]:
        if not (series := self.series_of(digest)):
            raise BuildLostError(digest)
        with self.host.scratch() as scratch:
            try:
                toolchain = restore_toolchain(
                    self.folder_of(series, context), digest, tools, scratch, self.host, context
                )
            except (DamagedError, StoreError) as error:
                self._give_up(series, error, context)
                raise BuildLostError(digest) from None
            except RelinkError:
                message = "A stored program links to other bytes on this node; check its tools and its memory."
                if not (self.is_spare or series.is_remote):  # it may serve the other nodes well
                    raise StoreError(message) from None
                context.warn(f"{message} Building instead.")
                raise BuildLostError(digest) from None
            yield toolchain
        Files(self.host.home).trim()

    def use(self, digest: str) -> None:
        holders = select(Build.series).where(Build.digest == digest, Build.store == self.id).distinct()
        with self.service.db.write() as session:
            for name in sorted(filter(None, session.scalars(holders))):
                mark_used(session, name, now())
                self.bucket.date_folder(name, now())

    def dependencies(self, digests: Collection[str], context: TaskContext) -> Dependencies:
        """Of any of these builds. They only order a search, so it can do without."""
        with contextlib.suppress(StoreError):
            if series := next(filter(None, map(self.series_of, digests)), None):
                return self.folder_of(series, context).dependencies()
        return Dependencies()

    def _give_up(self, series: Series, error: Exception, context: TaskContext) -> None:
        """Each later build may rest on the damaged part, so all of the series goes."""
        if series.is_remote:
            cause = str(error) or "The published store lacks a build that it lists; check 'builds.published'."
            context.warn(f"{cause} Building instead.")
        elif isinstance(error, StoreError):
            raise error
        else:
            self.require_usable()
            context.warn("Some stored builds are damaged or gone, so they are built again.")
            self.bucket.remove_folder(series.name)
        with self.service.db.write() as session:
            drop_series(session, [series.name])

    def _add(self, series: Series, product: Product, rank: datetime, context: TaskContext) -> str:
        folder = self.folder_of(series, context)
        try:
            add_toolchain(folder, product, series.latest, self.host, context)
            if not series.latest:  # they change slowly
                folder.add_dependencies(product.dependencies())
        except DamagedError as error:
            self._give_up(series, error, context)
            raise
        growth = {"builds": Series.builds + 1, "size": Series.size + folder.written_bytes, "latest": product.digest}
        growth["used_at"] = rank = max(rank, series.used_at) if series.latest else rank
        with self.service.db.write() as session:
            own = update(Series).where(Series.name == series.name).returning(Series.name)
            is_there = session.scalar(own.values(first_size=series.first_size or folder.written_bytes, **growth))
        if not is_there:  # it was evicted meanwhile
            self.bucket.remove_folder(series.name)
            raise DamagedError
        self.bucket.date_folder(series.name, rank)
        return series.name

    def _open_series(self, source: Source) -> Series | None:
        alike = select(Series).filter_by(store=self.id, configuration=source.recipe.key, mirror=source.mirror)
        with self.service.db.read() as session:
            newest_first = session.scalars(alike.order_by(Series.created_at.desc()))
            series = next((series for series in newest_first if self._is_for(series, source)), None)
        if series is None or series.builds >= _MOST_BUILDS:
            return None
        bound = self.service.config.builds.store_gb * 10**9
        most = min(max(series.first_size * _GROWTH, _LEAST_GROWTH_BYTES), bound * _SHARE_OF_THE_BOUND)
        return series if series.size - series.first_size < most else None

    def _new_series(self, source: Source) -> Series:
        """The row comes first, so that no folder is ever without one."""
        series = Series(name=f"{SERIES_PREFIX}{secrets.token_hex(12)}", key=secrets.token_bytes(32), store=self.id)
        series.project, series.local_repo, series.mirror, series.recipe = source
        series.configuration, series.is_sandboxed = source.recipe.key, self.host.sandboxed
        with self.service.db.write() as session:
            session.add(series)
        return series

    def _is_for(self, series: Series, source: Source) -> bool:
        made_from = (series.project, series.local_repo, series.mirror, series.configuration, series.is_sandboxed)
        return made_from == (*source[:3], source.recipe.key, self.host.sandboxed)

    def _id_now(self) -> str:
        own = checksum(self.bucket.read(_IDENTITY) or b"")[:16]
        return f"{SPARE}{own}" if self.is_spare else own

"""The store that a node uses now: the configured one, or while that fails, a spare one on its own disk."""

import logging
import math
import time
from contextlib import suppress
from datetime import datetime

from app.jobs.service import Service
from workers.context import TaskContext
from workers.packages.host import Host
from workers.store.bucket import StoreError
from workers.store.builds import Source, Store
from workers.store.eviction import evict_a_share, trim_store
from workers.store.leftovers import remove_leftovers
from workers.store.products import Product
from workers.store.published import update_index
from workers.store.room import SPARE_STORE, means_no_room, store_place

_SPARE_SECONDS = 600
_ROOM_TO_MAKE = 1 / 10  # of a store that is full before its bound
logger = logging.getLogger(__name__)


class Stores:
    def __init__(self, service: Service, host: Host) -> None:
        self.configured = Store(service, host, store_place(service.settings))
        self._spare = Store(service, host, str(host.home / SPARE_STORE), is_spare=True)
        self.trouble: str | None = None
        self._failed_at, self._has_evicted_in_vain = -math.inf, False
        self.try_configured()

    @property
    def current(self) -> Store:
        return self._spare if self.trouble else self.configured

    def try_configured(self) -> None:
        """For an idle node: a job in progress would lose the builds in the spare store."""
        if time.monotonic() - self._failed_at > _SPARE_SECONDS:
            try:
                self.configured.open()
                self.trouble = None
            except StoreError as error:
                self._failed_at = time.monotonic()
                if not (self.trouble or self.fall_back(error)):
                    raise

    def fall_back(self, error: StoreError) -> bool:
        """Tells whether that helps: not if the spare store is in use already, or fails too."""
        if self.trouble:
            return False
        with suppress(StoreError):
            self._spare.open()
            self.trouble = f"{error} Meanwhile this node builds what it needs, and keeps it on its own disk."
            self._failed_at = time.monotonic()
        return bool(self.trouble)

    def settle(self, newest: str | None = None) -> None:
        """After a build is recorded, and now and then: evicts all but the `newest` series as needed, and publishes."""
        try:
            trim_store(self.current, keep=[newest] if newest else [])
            if not self.trouble:
                update_index(self.configured)
        except StoreError as error:
            logger.warning("%s", error)

    def tidy(self) -> None:
        self.settle()
        with suppress(StoreError):
            if not self.trouble:
                remove_leftovers(self.configured.bucket)
                if self._spare.bucket.folder and self._spare.bucket.folder.exists():
                    evict_a_share(self._spare, 1)

    def put(self, product: Product, source: Source, rank: datetime, context: TaskContext) -> str:
        """Into the store that is current afterwards. Gives the build's series."""
        if not self.trouble:
            try:
                return self._put_making_room(product, source, rank, context)
            except StoreError as error:
                if not self.fall_back(error):
                    raise
        context.warn(str(self.trouble))
        return self._spare.put(product, source, rank, context)

    def _put_making_room(self, product: Product, source: Source, rank: datetime, context: TaskContext) -> str:
        """Where removing frees nothing, as under snapshots, a second try would only empty the store."""
        try:
            series = self.configured.put(product, source, rank, context)
        except StoreError as error:
            if self._has_evicted_in_vain or not (
                means_no_room(error) and evict_a_share(self.configured, _ROOM_TO_MAKE)
            ):
                raise
            context.warn(f"{error} The builds that were used least went to make room.")
            self._has_evicted_in_vain = True
            series = self.configured.put(product, source, rank, context)
        self._has_evicted_in_vain = False
        return series

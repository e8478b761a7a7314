"""The store that a node uses now: the configured one, or while that fails, a spare one on its own disk."""

import logging
import math
import time
from contextlib import suppress
from datetime import datetime

from app.jobs.service import Service
from workers.context import TaskContext
from workers.store.bucket import StoreError
from workers.store.builds import Source, Store
from workers.store.eviction import evict_a_share, trim_store
from workers.store.leftovers import remove_leftovers
from workers.store.products import Product
from workers.store.published import update_index
from workers.store.room import SPARE_STORE, means_no_room, store_place
from workers.toolchains.host import Host

_SPARE_SECONDS = 600
_ROOM_TO_MAKE = 1 / 10  # of a store that is full before its bound
logger = logging.getLogger(__name__)


class Stores:
    def __init__(self, service: Service, host: Host) -> None:
        self.configured = Store(service, host, store_place(service.settings))
        self._spare = Store(service, host, str(host.home / SPARE_STORE), is_spare=True)
        self.trouble: str | None = None
        self._failed_at = -math.inf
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
                self.fall_back(error)

    def fall_back(self, error: StoreError) -> bool:
        """Tells whether that was still left to do."""
        self._spare.open()
        was_configured, self._failed_at = not self.trouble, time.monotonic()
        self.trouble = (
            self.trouble or f"{error} Meanwhile this node builds what it needs, and keeps it on its own disk."
        )
        return was_configured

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
        while not self.trouble:
            try:
                return self.configured.put(product, source, rank, context)
            except StoreError as error:
                with suppress(StoreError):
                    if means_no_room(error) and evict_a_share(self.configured, _ROOM_TO_MAKE):
                        context.warn(f"{error} The builds that were used least went to make room.")
                        continue
                self.fall_back(error)
        context.warn(self.trouble)
        return self._spare.put(product, source, rank, context)

"""Named bytes in a folder, in a cloud's bucket, or on the web server of a team that has published its builds."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError, PermissionDeniedError
from obstore.store import HTTPStore, LocalStore, ObjectStore, from_url

from app.errors import MachineError
from app.secrets import without_secrets

# obstore gives a request 30 s, body included. It is a stall that should end one, not its size.
# They go through the environment, because `client_options` would discard the operator's, such as AWS_ALLOW_HTTP.
_TIMEOUTS = {"TIMEOUT": "6h", "READ_TIMEOUT": "2min"}
_RETRIES: Any = {"max_retries": 3, "retry_timeout": timedelta(seconds=20)}  # a build will do instead


class StoreError(MachineError):
    """The store cannot be used for now. That says nothing about what it holds."""


class Bucket:
    setting = "builds.store"

    def __init__(self, place: str) -> None:
        self._place = place
        self.folder = None if "://" in place else Path(place).expanduser()

    def read(self, name: str) -> bytes | None:
        with self._reachable(), contextlib.suppress(FileNotFoundError):
            return bytes(obstore.get(self._objects, name).bytes())
        return None

    def write(self, name: str, content: bytes, mode: Literal["overwrite", "create"] = "overwrite") -> None:
        with self._reachable(), contextlib.suppress(AlreadyExistsError):
            obstore.put(self._objects, name, content, mode=mode)

    def listing(self, folder: str = "") -> tuple[list[str], list[str]]:
        """Its files, and its subfolders."""
        with self._reachable():
            found = obstore.list_with_delimiter(self._objects, folder or None)
        return [item["path"] for item in found["objects"]], [*found["common_prefixes"]]

    def remove(self, names: list[str]) -> None:
        with self._reachable(), contextlib.suppress(FileNotFoundError):  # another node may be at it too
            obstore.delete(self._objects, names)

    def remove_folder(self, folder: str) -> None:
        if self.folder:  # also the drafts of writes that were cut short, which no listing shows
            shutil.rmtree(self.folder / folder, ignore_errors=True)
        else:
            self.remove(self.listing(folder)[0])

    def date_folder(self, folder: str, used_at: datetime) -> None:
        """A full disk is freed in this order, since the database may be out of reach then."""
        if self.folder:
            with contextlib.suppress(OSError):
                os.utime(self.folder / folder, (used_at.timestamp(),) * 2)

    @cached_property
    def _objects(self) -> ObjectStore:
        if self.folder:
            return LocalStore(self.folder, mkdir=True)
        for cloud, name in itertools.product(("AWS", "AZURE", "GOOGLE"), _TIMEOUTS):
            os.environ.setdefault(f"{cloud}_{name}", _TIMEOUTS[name])
        return from_url(self._place, retry_config=_RETRIES)

    @contextlib.contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            cause = without_secrets(str(error)).splitlines()[0].rpartition(" - ")[2][:200]  # after the request
            raise StoreError(f"The store of builds failed ({cause}); check '{self.setting}'.") from None


class PublishedBucket(Bucket):
    setting = "builds.published"

    def read(self, name: str) -> bytes | None:
        # S3 answers 403 for a missing key, unless the reader may list the bucket too.
        with self._reachable(), contextlib.suppress(FileNotFoundError, PermissionDeniedError):
            return bytes(obstore.get(self._objects, name).bytes())
        return None

    @cached_property
    def _objects(self) -> ObjectStore:
        options: Any = {"allow_http": True, "timeout": "6h", "read_timeout": "2min"}
        return HTTPStore(self._place, client_options=options, retry_config=_RETRIES)

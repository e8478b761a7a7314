"""Puts the service's parts together for a command."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.exc import DBAPIError

from app.errors import MachineError
from app.jobs.service import Service
from app.presence import present_in
from app.settings import load_settings
from workers.packages.host import is_full
from workers.store.room import make_room


@contextmanager
def open_service(*, migrate: bool = False) -> Iterator[Service]:
    try:
        if is_full((settings := load_settings()).home):
            make_room(settings)
        service = Service(settings)
        with present_in(settings.home, with_sqlite=service.db.embedded):
            service.db.migrate() if migrate else service.db.ensure_current()
            try:
                yield service
            finally:
                service.db.engine.dispose()  # SQLite writes all back before another host may come
    except DBAPIError as error:
        cause = str(error.orig).splitlines()[0]
        raise MachineError(f"The database failed ({cause}); check CULPRIT_DATABASE_URL and the disk.") from None

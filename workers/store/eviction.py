"""Keeps the store within its bound. Only folders that the database knows are ever removed."""

from collections.abc import Collection

from app.builds.series import drop_series, least_used_first, series_in_use
from app.db.models import Series
from workers.store.builds import Store


def trim_store(store: Store, keep: Collection[str] = ()) -> None:
    held = _held(store)
    _evict(store, held, sum(series.size for series in held) - store.service.config.builds.store_gb * 10**9, keep)


def evict_a_share(store: Store, share: float) -> bool:
    """Tells whether anything could go."""
    held = _held(store)
    return _evict(store, held, sum(series.size for series in held) * share, ())


def _held(store: Store) -> list[Series]:
    """The least used first. The database learns here of folders that have gone."""
    with store.service.db.read() as session:
        known = least_used_first(session)
    folders = set(store.bucket.listing()[1])
    held = [series for series in known if series.name in folders]
    if gone := [s for s in known if s.store == store.id and s.builds and s.name not in folders]:
        store.require_usable()
        with store.service.db.write() as session:
            for series in gone:  # a full disk takes the least used ones. Any other was lost, and is built again.
                drop_series(session, [series.name], evicted=bool(held) and series.used_at <= held[0].used_at)
    return held


def _evict(store: Store, held: list[Series], excess: float, keep: Collection[str]) -> bool:
    if excess <= 0:
        return False
    with store.service.db.read() as session:
        wanted = {*keep, *series_in_use(session)}
    doomed = []
    for series in held:
        if excess > 0 and series.name not in wanted:
            doomed.append(series.name)
            excess -= series.size
    for name in doomed:  # the folder first: the database may need its room
        store.bucket.remove_folder(name)
        with store.service.db.write() as session:
            drop_series(session, [name], evicted=True)
    return bool(doomed)

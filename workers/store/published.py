"""An index of which commit is which build, with their keys, so that a store can serve those who lack its database.

It is split by the first two digits of a commit's hash, so a new build rewrites one small part.
"""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import String, select, type_coerce, update

from app.db.models import IN_SERIES, Build, Series
from app.domain.builds.needs import Needs
from app.domain.builds.recipe import Recipe
from app.domain.job.targets import Commit
from app.domain.model import Value
from app.jobs.builds import add_build
from app.jobs.outcomes import BuildEnded
from app.zstd import zstd
from workers.blocking import each
from workers.context import TaskContext
from workers.store.bucket import Bucket, StoreError
from workers.store.builds import Store

_TARGET = type_coerce(Build.target, String)


class _Listed(Value):
    series: str
    key: str
    needs: Needs
    instructions: str
    digests: dict[str, str]
    """By commit."""


_PART = TypeAdapter(list[_Listed])


def update_index(store: Store) -> None:
    """It lists the stored commits of the projects that the operator names, and withdraws all others."""
    named = Series.project.in_(store.service.config.builds.publish) & Series.local_repo.is_(None)
    public = select(Series.name).where(Series.store == store.id, ~Series.is_remote, named)
    is_public = Build.series.is_not(None) & Build.series.in_(public) & ~_TARGET.contains(":")
    unlisted = Build.listed_in.is_(None) & is_public
    outdated = select(Build.id, Build.family, _TARGET, is_public).where(
        unlisted | (Build.listed_in == store.id) & ~is_public
    )
    parts = defaultdict(list)
    with store.service.db.read() as session:
        for number, family, commit, wanted in session.execute(outdated):
            parts[family, commit[:2]].append((number, wanted))
    for (family, start), builds in parts.items():
        listed: dict[str, _Listed] = {}
        in_part = (Build.family == family) & _TARGET.between(start, start + "f" * 62) & is_public
        with store.service.db.read() as session:
            for series, commit, digest in session.execute(
                select(Series, _TARGET, Build.digest).join(Build, IN_SERIES).where(in_part)
            ):
                listed.setdefault(series.name, _entry_for(series)).digests[commit] = str(digest)
        if listed:
            store.bucket.write(_name_of(family, start), zstd.compress(_PART.dump_json([*listed.values()])))
        else:
            store.bucket.remove([_name_of(family, start)])
        with store.service.db.write() as session:
            for number, wanted in builds:
                session.execute(update(Build).where(Build.id == number).values(listed_in=store.id if wanted else None))


def adopt(store: Store, recipe: Recipe, commits: Collection[str], context: TaskContext) -> None:
    """Record the published builds of these commits as this store's own. They are fetched when they are run."""
    if not (published := store.published):
        return
    try:
        starts = sorted({commit[:2] for commit in commits})
        parts = each(lambda start: _read_part(published, _name_of(recipe.family, start), context), starts, context)
    except StoreError as error:
        context.warn(f"{error} Going on without its builds.")
        return
    wanted = set(commits)
    with store.service.db.write() as session:
        known = select(Build.configuration, _TARGET).filter_by(family=recipe.family, store=store.id)
        recorded = {(configuration, commit) for configuration, commit in session.execute(known)}
        for listed in (listed for part in parts for listed in part if recipe.is_served_by(listed.needs)):
            theirs = recipe.model_copy(update={"needs": listed.needs, "instructions": listed.instructions})
            for commit in listed.digests.keys() & wanted:
                if (theirs.key, commit) not in recorded:
                    series = session.get(Series, listed.series) or _remote_series(listed, theirs, store)
                    session.add(series)
                    if series.store == store.id:
                        ended = BuildEnded(listed.digests[commit], store.id, series.name)
                        add_build(session, theirs, Commit(commit), ended, "published")


def _read_part(published: Bucket, name: str, context: TaskContext) -> list[_Listed]:
    if (packed := published.read(name)) is None:
        return []
    with suppress(zstd.ZstdError, ValidationError):
        return _PART.validate_json(zstd.decompress(packed))
    context.warn("A part of the published store's index is damaged. Going on without its builds.")
    return []


def _entry_for(series: Series) -> _Listed:
    recipe = series.recipe
    return _Listed(
        series=series.name, key=series.key.hex(), needs=recipe.needs, instructions=recipe.instructions, digests={}
    )


def _remote_series(listed: _Listed, recipe: Recipe, store: Store) -> Series:
    series = Series(name=listed.series, key=bytes.fromhex(listed.key), store=store.id, is_remote=True)
    series.recipe, series.configuration = recipe, recipe.key
    return series


def _name_of(family: str, start: str) -> str:
    return f"culprit-index/{family}/{start}"

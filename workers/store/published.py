"""An index of which commit is which build, with their keys, so that a store can serve those who lack its database.

It is split by the first two digits of a commit's hash, so a new build rewrites one small part.
"""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError
from sqlalchemy import String, select, type_coerce, update

from app.builds.records import add_build
from app.db.models import IN_SERIES, Build, Series
from app.model.builds.needs import Needs
from app.model.builds.recipe import Recipe
from app.model.targets import Commit
from app.model.value import Value
from app.queue.outcomes import BuildEnded
from app.zstd import zstd
from workers.blocking import each
from workers.context import TaskContext
from workers.store.bucket import Bucket, StoreError
from workers.store.builds import SERIES_PREFIX, Store

_NODE = "published"
_TARGET = type_coerce(Build.target, String)


class _Listed(Value):
    series: Annotated[str, Field(pattern=f"^{SERIES_PREFIX}[0-9a-f]+$")]
    key: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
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
    """Record the published builds of these commits as this store's own, and drop those that were withdrawn."""
    if not (published := store.published):
        return
    try:
        starts = sorted({commit[:2] for commit in commits})
        parts = each(lambda start: _read_part(published, _name_of(recipe.family, start), context), starts, context)
    except StoreError as error:
        context.warn(f"{error} Going on without its builds.")
        return
    wanted = set(commits)
    offered: dict[tuple[str, str, str], tuple[_Listed, Recipe]] = {}
    for listed in (listed for part in parts for listed in part):
        theirs = recipe.model_copy(update={"needs": listed.needs, "instructions": listed.instructions})
        key = theirs.key
        offered |= {
            (key, commit, listed.digests[commit]): (listed, theirs) for commit in listed.digests.keys() & wanted
        }
    with store.service.db.write() as session:
        recorded = set()
        for build in session.scalars(select(Build).filter_by(family=recipe.family, store=store.id)):
            is_withdrawn = (build.configuration, build.target.key, build.digest) not in offered
            if build.node == _NODE and build.target.key in wanted and is_withdrawn:
                build.store = build.series = None
            else:
                recorded.add((build.configuration, build.target.key))
        known = {series.name: series for series in session.scalars(select(Series))}
        for (key, commit, digest), (listed, theirs) in offered.items():
            if (key, commit) not in recorded and recipe.needs.is_within(listed.needs):
                if listed.series not in known:
                    known[listed.series] = session.merge(_remote_series(listed, theirs, store))
                if known[listed.series].store == store.id:
                    add_build(session, theirs, Commit(commit), BuildEnded(digest, store.id, listed.series), _NODE)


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

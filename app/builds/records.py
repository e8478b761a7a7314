"""The record of builds, which all jobs share."""

import json
from collections.abc import Iterable, Sequence
from datetime import timedelta
from functools import cache
from typing import Any

from sqlalchemy import JSON, Row, String, Text, cast, exists, func, literal, select, type_coerce, update
from sqlalchemy.orm import Session

from app.db.models import IN_SERIES, Build, Job, Series, now
from app.jobs.service import Service
from app.model.builds.attempts import BuildAttempt
from app.model.builds.errors import BuildError
from app.model.builds.needs import Needs
from app.model.builds.recipe import Recipe
from app.model.history import Line
from app.model.nodes import NodeInfo
from app.model.targets import Target, Tree
from app.planner.tasks import BuildTarget
from app.queue.outcomes import BuildEnded

# These show whether the recipe works at all, and whether a node's errors were its own.
_NEWEST = 200
_EVICTION_IS_REMEMBERED = timedelta(days=7)
_ATTEMPTS = select(
    *(Build.id, Build.target, Build.configuration, Build.node, Build.digest, Build.store),
    *(Build.output, Build.job_id, Build.created_at, Build.is_upkeep, Build.evicted_at, Build.release),
    cast(Build.needs, Text).label("needs"),
)


def add_build(session: Session, recipe: Recipe, target: Tree, ended: BuildEnded, node: str | None) -> Build:
    recipe = recipe.model_copy(update={"instructions": ended.instructions or recipe.instructions})
    build = Build(family=recipe.family, configuration=recipe.key, needs=recipe.needs, node=node)
    build.target, build.output = target, ended.output
    build.digest, build.store, build.series = ended.digest, ended.digest and ended.store, ended.series
    session.add(build)
    return build


def mark_lost(session: Session, digest: str, store: str | None) -> None:
    session.execute(update(Build).where(Build.digest == digest, Build.store == store).values(store=None, series=None))


def kept_up_by(
    session: Session, job: Job, nodes: Sequence[NodeInfo], attempts: Sequence[BuildAttempt]
) -> dict[str, Recipe]:
    """By configuration: the recipes in which one of these nodes keeps every commit of the job's project built."""
    live = {node.id for node in nodes}
    kept = {attempt.configuration for attempt in attempts if attempt.is_upkeep and attempt.node in live}
    if job.local_repo or not kept:
        return {}
    upkeep = exists().where(IN_SERIES, Build.is_upkeep)
    of_project = select(Series.configuration, Series.recipe).where(Series.project == job.project, upkeep)
    return dict(session.execute(of_project.where(Series.configuration.in_(kept))).all())


def recipe_for(job: Job, task: BuildTarget) -> Recipe:
    assert job.recipe
    return task.recipe or job.recipe


def stored_digest(service: Service, recipe: Recipe, target: Tree, store: str) -> str | None:
    """The recipe's own build, else one that holds more."""
    with service.db.read() as session:
        builds = session.scalars(select(Build).filter_by(family=recipe.family, target=target, store=store)).all()
    fitting = [build for build in builds if _serves(recipe, build.configuration, build.needs, at_any_speed=False)]
    best = max(fitting, key=lambda build: (build.configuration == recipe.key, build.id), default=None)
    return best.digest if best else None


def built_releases(service: Service, project: str, recipe: Recipe, store: str) -> dict[str, str]:
    """The digests of the stored builds that serve this recipe as releases, by version."""
    of_releases = select(Build).join(Series, IN_SERIES).where(Build.release.is_not(None), Series.project == project)
    with service.db.read() as session:
        builds = session.scalars(of_releases.where(Build.family == recipe.family, Build.store == store)).all()
    any_speed = not recipe.needs.optimize  # a slow build would seem to hang
    fitting = (each for each in builds if _serves(recipe, each.configuration, each.needs, at_any_speed=any_speed))
    return {str(build.release): str(build.digest) for build in fitting if build.needs.assertions}


def _serves(recipe: Recipe, configuration: str, needs: Needs, *, at_any_speed: bool) -> bool:
    if needs == recipe.needs:  # but an earlier version may have built it in another way
        return configuration == recipe.key
    return recipe.needs.is_within(needs) and (at_any_speed or needs.optimize == recipe.needs.optimize)


def count_attempts(session: Session, recipe: Recipe, target: Target, up_to: int | None = None) -> int:
    """`up_to` is the id of the last row that counts."""
    same = select(func.count()).where(Build.family == recipe.family, Build.target == target)
    same = same.where(Build.configuration == recipe.key)
    return session.execute(same if up_to is None else same.where(Build.id <= up_to)).scalar_one()


def attempts_for(
    service: Service, session: Session, job: Job, line: Line | None, met: Iterable[Target]
) -> list[BuildAttempt]:
    """Oldest first. A failure to build more says nothing about building less."""
    assert job.recipe
    recipe, own_configuration = job.recipe, job.recipe.key
    expired = now() - timedelta(days=service.config.builds.failure_days)
    at_any_speed = job.spec.build.optimize is None and not (job.spec.metric or job.coverage)
    needs_of = cache(Needs.model_validate_json)
    serves = cache(lambda key, needs: _serves(recipe, key, needs_of(needs), at_any_speed=at_any_speed))
    keys = [*(line.commits if line else ()), *(target.key for target in met)]
    keys += filter(None, [job.known_good, job.ends.tip if job.ends else None])
    keys += [tag.commit for tag in job.ends.releases] if job.ends and job.coverage else []
    attempts = []
    for build in _rows(service, session, recipe.family, keys):
        own = build.job_id == job.id
        counts = own or (build.configuration == own_configuration and build.created_at > expired)
        if serves(build.configuration, build.needs) if build.digest else counts:
            error = None if build.digest else BuildError.read(build.output)
            made = (build.target, build.configuration, build.node, build.digest, build.store)
            was_evicted = bool(build.evicted_at and now() - build.evicted_at < _EVICTION_IS_REMEMBERED)
            kept = (build.is_upkeep, was_evicted, build.release)
            attempts.append(BuildAttempt(*made, error, own, needs_of(build.needs), *kept))
    return attempts


def _rows(service: Service, session: Session, family: str, keys: Sequence[str]) -> list[Row[*tuple[Any, ...]]]:
    """The whole family while that is less than the job's own targets, so the cost never grows past theirs."""
    of_family = _ATTEMPTS.where(Build.family == family)
    newest = select(Build.id).where(Build.family == family).order_by(Build.id.desc())
    if session.scalar(newest.offset(max(len(keys), _NEWEST)).limit(1)) is None:
        return [*session.execute(of_family.order_by(Build.id))]
    listed = json.dumps(keys)
    each = func.json_each(listed) if service.db.embedded else func.json_array_elements_text(cast(literal(listed), JSON))
    wanted = of_family.where(type_coerce(Build.target, String).in_(select(each.table_valued("value").c.value)))
    queries = wanted, of_family.order_by(Build.id.desc()).limit(_NEWEST)
    rows = {row.id: row for query in queries for row in session.execute(query)}
    return [rows[number] for number in sorted(rows)]

"""An idle worker holds a stored build against one from nothing: an empty folder, and no ccache."""

import logging
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

from sqlalchemy import String, func, or_, select, type_coerce, update

from app.builds.forgetting import forget_builds
from app.db.models import IN_SERIES, Build, CheckResult, Job, Series, now
from app.model.builds.recipe import BuildTools
from app.model.targets import Commit
from workers.blocking import each
from workers.building.builder import Builder, checked_out
from workers.building.identity import instructions_for
from workers.context import TaskContext
from workers.history.mirror import Mirror
from workers.holding import remove_tree
from workers.store.bucket import StoreError
from workers.store.builds import Source, Store
from workers.store.patches import DamagedError

_RECENT_ANSWERS = 50
logger = logging.getLogger(__name__)


class Clean(NamedTuple):
    digest: str | None = None
    """None if it does not build."""
    contents: frozenset[tuple[str, str]] = frozenset()
    """Its files and objects, each with its checksum."""


@dataclass
class Checks:
    store: Store
    build_tools: BuildTools
    _unfinished: tuple[Build, Series] | None = None

    @property
    def is_due(self) -> bool:
        """Outside the sandbox, each node's paths give other bytes."""
        if not (self.store.service.config.builds.check_share and self.store.host.sandboxed):
            return False
        pause = self.store.host.home / "no-check-before"
        return not pause.exists() or pause.stat().st_mtime <= time.time()

    def check_one(self, context: TaskContext) -> None:
        """One that was stopped goes on at the next call."""
        self._unfinished = self._unfinished or self._choose()
        if not self._unfinished:
            return
        (build, series), started = self._unfinished, time.monotonic()
        try:
            result = self._check(build, series, context)
        except Exception:
            if not context.stop.is_set():
                self._end(build, "failed", started)
            raise
        self._end(build, result, started)

    def _choose(self) -> tuple[Build, Series] | None:
        """A build that has lately named a commit, else any."""
        project_names, target = self.store.service.config.project_names, type_coerce(Build.target, String)
        with self.store.service.db.read() as session:
            own = select(Series).filter_by(store=self.store.id, is_sandboxed=True, is_remote=False)
            checkable = [s.name for s in session.scalars(own) if self._can_repeat(s) and s.project in project_names]
            answers = select(Job.conclusion).where(Job.commit.is_not(None)).order_by(Job.created_at.desc())
            named = [
                edge for end in session.scalars(answers.limit(_RECENT_ANSWERS)) if end for edge in (end.good, end.bad)
            ]
            unchecked = (
                select(Build, Series).join(Series, IN_SERIES).where(Series.name.in_(checkable), Build.check.is_(None))
            )
            unchecked = unchecked.where(~target.contains(":")).order_by(target.not_in(named), func.random())
            return next(((build, series) for build, series in session.execute(unchecked.limit(1))), None)

    def _can_repeat(self, series: Series) -> bool:
        recipe = series.recipe
        is_told_alike = recipe.instructions == instructions_for(recipe.name, recipe.needs)
        return is_told_alike and recipe.build_tools == self.build_tools

    def _check(self, build: Build, series: Series, context: TaskContext) -> CheckResult:
        assert isinstance(build.target, Commit) and series.project and series.mirror
        service, host = self.store.service, self.store.host
        logger.info("Checking the stored build of %s against one from nothing", build.target)
        mirror = Mirror(host.home, service.config.project(series.project, series.local_repo), context)
        source = Source(series.project, series.local_repo, series.mirror, series.recipe)
        stem = host.home / "workspaces" / f"check-{mirror.name}-{series.configuration}"
        with checked_out(build.target, source, mirror, stem, None, service, host, context) as builder:
            clean = _built(builder)
            if clean.digest != build.digest:
                builder.workspace.forget()
            is_repeatable = clean.digest == build.digest or _built(builder).digest == clean.digest
            remove_tree(builder.commands.workspace)
        if clean.digest == build.digest:
            return "same"
        if not is_repeatable:
            logger.warning("Two builds of %s from nothing differ, so its stored build cannot be checked", build.target)
            return "unrepeatable"
        self._forget_spoiled(build, series, clean)
        return "differs"

    def _forget_spoiled(self, build: Build, series: Series, clean: Clean) -> None:
        """With it go all of its configuration that hold one of its wrong files. No job cuts that short."""
        service, answers = self.store.service, forget_builds(self.store.service, [build]).answers
        wrong = (self._contents(build, series) or set()) - clean.contents if clean.digest else set()
        alike = select(Build, Series).join(Series, IN_SERIES).where(Series.configuration == series.configuration)
        with service.db.read() as session:
            others = session.execute(alike.where(or_(Series.store == self.store.id, Build.digest == build.digest)))
            candidates = [(other, its) for other, its in others]

        def is_spoiled(candidate: tuple[Build, Series]) -> bool:
            other, its_series = candidate
            if other.digest == build.digest:
                return True
            if not wrong:
                return False
            if (contents := self._contents(other, its_series)) is None:
                return other.node == build.node
            return bool(wrong & contents)

        spoiled = [*compress((other for other, _ in candidates), each(is_spoiled, candidates, TaskContext()))]
        answers += forget_builds(service, spoiled).answers
        logger.error(
            "The stored build of %s, made on %s, differs from one from nothing (%s). Forgot %d. Answers in doubt: %s",
            *(build.target, build.node, _naming(sorted(name for name, _ in wrong), clean)),
            *(1 + len(spoiled), " ".join(dict.fromkeys(answers)) or "none"),
        )

    def _contents(self, build: Build, series: Series) -> set[tuple[str, str]] | None:
        """None if they cannot be read."""
        try:
            _, manifest = self.store.folder_of(series, TaskContext()).manifest_of(str(build.digest))
        except (DamagedError, StoreError):
            return None
        return {*manifest.checksums.items(), *((name, chain[-1].checksum) for name, chain in manifest.objects.items())}

    def _end(self, build: Build, result: CheckResult, started: float) -> None:
        self._unfinished = None
        with self.store.service.db.write() as session:
            session.execute(update(Build).where(Build.id == build.id).values(check=result, checked_at=now()))
        seconds, share = time.monotonic() - started, self.store.service.config.builds.check_share
        (pause := self.store.host.home / "no-check-before").touch()
        os.utime(pause, (time.time() + seconds * (1 / share - 1),) * 2)


def _built(builder: Builder) -> Clean:
    if not (product := builder.build()):
        return Clean()
    return Clean(product.digest, frozenset([*product.files.items(), *product.objects_of(product.programs).items()]))


def _naming(wrong: Sequence[str], clean: Clean) -> str:
    if not clean.digest:
        return "which fails"
    return f"in {', '.join(wrong[:3])}" if wrong else "in which files it holds"

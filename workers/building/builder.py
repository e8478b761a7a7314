"""Builds one revision in a workspace, and hands it to the store."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from app.builds.forgetting import generation_of
from app.db.models import now
from app.jobs.service import Service
from app.model.targets import Commit, Tree
from app.planner.ordering.hints import Dependencies
from app.queue.outcomes import BuildEnded
from workers.building.commands import Commands
from workers.building.dependencies import dependencies_in
from workers.building.identity import instructions_for
from workers.building.recipes import RECIPES, CMakeRecipe
from workers.building.tree import TreeOnDisk
from workers.building.workspace import Workspace, free_workspace
from workers.context import TaskContext
from workers.history.checkout import Checkout
from workers.history.mirror import Mirror
from workers.packages.host import Host
from workers.store.builds import Source
from workers.store.linking import Linkable, Links, read_links
from workers.store.products import Product
from workers.store.stores import Stores
from workers.store.unpacked import keep_unpacked

_FAILED_OBJECT = re.compile(r"^FAILED: (?:\[code=\d+\] )?(\w\S*\.o)\b", re.MULTILINE)


def build(
    target: Tree, source: Source, mirror: Mirror, stores: Stores, context: TaskContext, *, is_ahead: bool = False
) -> BuildEnded:
    """A build that is made ahead is as old as its commit, so that a full store keeps trunk's newest."""
    service, host, recipe = stores.current.service, stores.current.host, source.recipe
    recipe = recipe.model_copy(update={"instructions": instructions_for(recipe.name, recipe.needs)})
    source, generation = source._replace(recipe=recipe), generation_of(service, recipe.family)
    stem = host.home / "workspaces" / f"{mirror.name}-{recipe.folder_key}"
    with checked_out(target, source, mirror, stem, generation, service, host, context) as builder:
        digest = builder.workspace.known_digest
        if digest and (known := stores.current.series_of(digest, source)):
            context.say("The commit differs from the last one only in files that the build does not look at")
            return BuildEnded(digest, stores.current.id, known.name, recipe.instructions)
        product, series = builder.build(), None
        if product:
            rank = _date_of(target, mirror) if is_ahead and isinstance(target, Commit) else now()
            series = stores.put(product, source, rank, context)
            builder.remember(product)
            if product.programs:
                keep_unpacked(product.digest, product.top, host, context)
        commands = builder.commands
        return BuildEnded(
            product.digest if product else None,
            stores.current.id,
            series,
            recipe.instructions,
            "" if product else commands.output,
            commands.cpu_seconds,
            *commands.cache_counts(),
        )


@contextmanager
def checked_out(
    target: Tree,
    source: Source,
    mirror: Mirror,
    stem: Path,
    generation: str | None,
    service: Service,
    host: Host,
    context: TaskContext,
) -> Iterator["Builder"]:
    with free_workspace(stem) as folder:
        context.say("Checking out")
        Checkout(mirror, folder).move_to(target)
        # Without a generation nothing is shared, so only a build of the same target may be taken up again.
        orders = source.recipe.build_tools.version if generation else target.key
        steps = RECIPES[source.recipe.name](source.recipe.needs, TreeOnDisk(folder / "src"))
        commands = Commands(folder, host, service.config.builds, generation, context)
        yield Builder(steps, source.recipe.cmake_args, commands, orders)


@dataclass
class Builder:
    steps: CMakeRecipe
    cmake_args: tuple[str, ...]
    commands: Commands
    orders: str

    @cached_property
    def workspace(self) -> Workspace:
        return self._workspace(with_headers=True)

    def build(self) -> Product | None:
        if not self.commands.can_watch:
            self.commands.context.warn("This machine forbids ptrace, so each build starts anew and takes longer.")
        if not (self._programs() and self._runtimes()):
            return None
        programs, folder = self.steps.programs(), self.workspace.folder
        links = read_links(self.commands.ask_ninja("commands", *programs)) if programs else Links()
        return Product(
            *self.steps.toolchain(folder), Linkable(folder, links), self._dependencies, self.commands.context
        )

    def remember(self, product: Product) -> None:
        """Nothing is known of what the runtimes' nested builds look at."""
        if not self.steps.runtime_targets():
            self.workspace.remember_digest(product.digest)

    def _programs(self) -> bool:
        """The commit gets the blame only if the workspace, the precompiled headers and being watched do not."""
        commands, was_empty, can_watch = self.commands, self.workspace.is_empty, self.commands.can_watch
        if self.workspace.build():
            return True
        commands.host.require_sound()
        commands.context.say("Trying again in an empty folder, unwatched and without precompiled headers")
        # That file takes seconds, where the whole build might take an hour to reach it.
        failed = _FAILED_OBJECT.findall(commands.output)[:1]
        commands.can_watch = False
        with self.workspace.set_aside():
            if not self._workspace(with_headers=False).build(failed) and (not failed or "FAILED: " in commands.output):
                return False
        commands.can_watch = can_watch
        self.workspace.forget()
        if not was_empty and self.workspace.build():
            return True
        commands.can_watch = False
        self.workspace = self._workspace(with_headers=False)
        return self.workspace.build()

    def _runtimes(self) -> bool:
        """They always start from nothing, so a failure here needs no second try."""
        if (targets := self.steps.runtime_targets()) and not self.commands.ninja(targets, with_notes=False):
            return False
        if missing := self.steps.missing(self.workspace.folder):
            self.commands.output = f"The build succeeded, but did not make {' or '.join(missing)}."
            self.commands.context.say(self.commands.output)
        return not missing

    def _workspace(self, *, with_headers: bool) -> Workspace:
        places = self.commands.places if with_headers else replace(self.commands.places, pch=None)
        arguments = [*self.steps.cmake_arguments(places), *self.cmake_args]
        toolchain = [self.steps.runtime_targets(), self.steps.extra_files(), self.steps.aliases()]
        return Workspace(self.commands, arguments, self.steps.targets(), repr((self.orders, with_headers)), toolchain)

    def _dependencies(self) -> Dependencies:
        return dependencies_in(self.workspace.memory, self.commands.places.source)


def _date_of(commit: Commit, mirror: Mirror) -> datetime:
    return min(datetime.fromtimestamp(int(mirror.git("show", "-s", "--format=%ct", commit.hash)), UTC), now())

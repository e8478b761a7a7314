"""What a node has at hand for work on one project. Workers' tasks and the terminal's commands both start here."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from app.builds.records import stored_digest
from app.config import Project
from app.jobs.service import Service
from app.model.builds.needs import Needs
from app.model.builds.recipe import BuildTools, Recipe
from app.model.targets import Tree
from app.queue.outcomes import BuildEnded
from workers.building import builder, identity
from workers.context import TaskContext
from workers.history.mirror import Mirror
from workers.packages.host import Host
from workers.providers.catalogue import Catalogue
from workers.store.builds import Source, Store
from workers.store.stores import Stores


@dataclass(frozen=True)
class Workshop:
    stores: Stores
    context: TaskContext
    project_name: str
    local_repo: str | None = None
    others: Sequence[Project] = ()
    """The repositories from which a job may carry a commit."""
    with_archives: bool = True
    build_tools: BuildTools = field(default_factory=identity.build_tools)

    @property
    def store(self) -> Store:
        return self.stores.current

    @property
    def service(self) -> Service:
        return self.store.service

    @property
    def host(self) -> Host:
        return self.store.host

    @property
    def cache(self) -> Path:
        return self.service.settings.cache

    @cached_property
    def project(self) -> Project:
        project = self.service.config.project(self.project_name, self.local_repo)
        return project if self.with_archives else project.model_copy(update={"archives": ()})

    @cached_property
    def mirror(self) -> Mirror:
        return Mirror(self.service.settings.home, self.project, self.context, self.others)

    def recipe(self, name: Literal["llvm", "cmake"], needs: Needs) -> Recipe:
        recipe = Recipe(name=name, needs=needs, cmake_args=self.project.cmake_args, build_tools=self.build_tools)
        return recipe.model_copy(update={"instructions": identity.instructions_for(name, needs)})

    def catalogue(self, recipe: Recipe) -> Catalogue:
        return Catalogue(self.project_name, self.project, recipe, self.cache, self.store, self.context)

    def build(self, tree: Tree, recipe: Recipe, *, is_ahead: bool = False) -> BuildEnded:
        return builder.build(tree, self._source(recipe), self.mirror, self.stores, self.context, is_ahead=is_ahead)

    def stored(self, tree: Tree, recipe: Recipe) -> BuildEnded | None:
        """What `build` would give, if the store has it already."""
        digest = stored_digest(self.service, recipe, tree, self.store.id)
        series = self.store.series_of(digest, self._source(recipe)) if digest else None
        return BuildEnded(digest, self.store.id, series.name, recipe.instructions) if series else None

    def _source(self, recipe: Recipe) -> Source:
        return Source(self.project_name, self.local_repo, self.mirror.name, recipe)

"""Fills the cache with all that jobs would download, for nodes that have no internet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, get_args

from app.errors import CulpritError, InputError
from app.model.builds.needs import Needs
from app.model.gpu.equipment import ToolkitKind, vendor_of
from app.model.revisions import newest_matching, release_in
from app.model.submission import Submission
from app.planner.releases.candidates import alternatives_of
from workers.gpus import toolkits
from workers.packages import inventory
from workers.providers.catalogue import Catalogue
from workers.providers.needs_in_words import from_words, to_words
from workers.reduction.reducers import installed_cvise
from workers.run.toolchain import Toolchain
from workers.tasks.examining import HELPERS
from workers.tasks.preparation import Preparation
from workers.workshop import Workshop

_TOOLKITS = {f"{kind.lower()}-toolkit": kind for kind in get_args(ToolkitKind)}


@dataclass
class Prefetch:
    """It goes on past what cannot be had, and notes that."""

    workshop: Workshop
    fetched: dict[str, None] = field(default_factory=dict)
    problems: dict[str, None] = field(default_factory=dict)

    def basics(self) -> None:
        self._keep("the build tools", lambda: self.workshop.host.prefix)
        self._keep("C-Vise", partial(installed_cvise, self.workshop.cache, self.workshop.context))

    def history(self) -> None:
        (mirror := self.workshop.mirror).update()
        self.fetched[f"the repository, in {mirror.path}"] = None

    def for_words(self, words: Sequence[str], versions: Sequence[str]) -> None:
        if others := [word for word in words if word not in _TOOLKITS]:
            self._releases(from_words(others), versions)
        self._toolkits({_TOOLKITS[word] for word in words if word in _TOOLKITS})

    def for_job(self, fields: dict[str, Any], versions: Sequence[str]) -> None:
        """By its text. Each reading of a report may have needs of its own."""
        job = Submission(**fields)
        if job.lit:
            raise InputError("The needs of the tree's tests are not in the job; name them with --needs.")
        versions = versions or job.versions
        ends = [*filter(None, map(release_in, (job.good, job.bad)))]
        for spec in (job.spec, *alternatives_of(job.spec)):
            preparation = Preparation(self.workshop, spec, job.files)
            placement = preparation.placement(recipe := preparation.recipe("llvm"))
            self._releases(recipe.needs, versions, ends)
            self._toolkits({each.kind for each in (placement.toolkit, placement.second_toolkit) if each})

    def _releases(self, needs: Needs, versions: Sequence[str], ends: Sequence[str] = ()) -> None:
        catalogue = self._catalogue(needs)
        offers = [catalogue.offer(release_in(text) or "0") for text in versions] or catalogue.usual_offers()
        offers += [catalogue.offer(end) or catalogue.offer(end.partition(".")[0]) for end in ends]
        self.problems |= dict.fromkeys(map(str, catalogue.unlisted))
        for offer in offers:
            if offer and offer[0] not in self.workshop.project.releases:
                self._release(catalogue, offer)
        archived = [self._archive(catalogue, text) for text in versions]
        for text, offer, has_archive in zip(versions, offers, archived, strict=False):
            if not (offer or has_archive):
                self.problems[f"There is no prebuilt release {text} with {to_words(needs)}."] = None
        if not offers:
            self.problems[f"No prebuilt release has {to_words(needs)}."] = None
        self._toolkits({"CUDA" if vendor_of(each) == "nvidia" else "ROCm" for each in needs.architectures})

    def _release(self, catalogue: Catalogue, offer: Sequence[str]) -> None:
        """The first that can be installed, as in a job, and again with the tools that explain and reduce."""
        needs, errors = catalogue.needs, []
        for version in offer:
            try:
                installed = catalogue.installed(version, catalogue.providers)
            except CulpritError as error:
                errors += [] if version in catalogue.built else [str(error)]
                continue
            self._note(f"LLVM {version} with {to_words(needs)}", installed)
            helped = self._catalogue(needs.model_copy(update={"tools": (*needs.tools, *HELPERS)}))
            if helped.offer(version):
                self._keep(None, partial(helped.installed, version, helped.providers))
            return
        self.problems |= dict.fromkeys(errors[:1])

    def _archive(self, catalogue: Catalogue, text: str) -> bool:
        """They are large, so only those that are named."""
        found = False
        for archives in catalogue.archives:
            if version := newest_matching(release_in(text) or "0", archives.versions()):
                self._keep(f"the archive of {version}", partial(archives.toolchain, version))
                found = True
        return found

    def _toolkits(self, kinds: set[ToolkitKind]) -> None:
        """Each of the kind, since the choice depends on the node and on the release."""
        workshop = self.workshop
        for toolkit in toolkits.DOWNLOADS:
            if toolkit.kind in kinds and workshop.project.release_channel:
                self._keep(str(toolkit), partial(toolkits.download, toolkit, workshop.cache, workshop.context))

    def _keep(self, name: str | None, install: Callable[[], Path | Toolchain]) -> None:
        try:
            self._note(name, install())
        except CulpritError as error:
            self.problems[str(error)] = None

    def _note(self, name: str | None, installed: Path | Toolchain) -> None:
        tools, within = self.workshop.cache / "tools", installed if isinstance(installed, Path) else installed.folder
        inventory.prepare_for_travel(tools / within.relative_to(tools).parts[0])
        self.fetched |= {name: None} if name else {}

    def _catalogue(self, needs: Needs) -> Catalogue:
        return self.workshop.catalogue(self.workshop.recipe("llvm", needs))

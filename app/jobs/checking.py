"""The one check of a new job, whichever way it came in. What needs a repository is left to the worker."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from sqlalchemy import select

from app.archives import ArchiveLimitError, DamagedArchiveError, files_in_archive
from app.db.models import Job, ProjectRefs
from app.errors import InputError
from app.jobs.service import Service
from app.model.mistakes import mistakes_in, mistakes_in_tools, unknown_release
from app.model.revisions import release_in, version_key
from app.model.scripts import is_archive
from app.model.spec import JobSpec

_MOST_UNPACKED_BYTES = 64 << 20
_RECENT_JOBS = 100


class MistakesError(InputError):
    """It speaks of the first. A form shows them all."""

    def __init__(self, mistakes: Sequence[InputError]) -> None:
        super().__init__(str(mistakes[0]), mistakes[0].field)
        self.mistakes = mistakes


def check_job(
    service: Service, spec: JobSpec, files: Mapping[str, bytes], local_repo: str | None, *, known_good: str | None
) -> None:
    project = service.config.project(spec.project, local_repo)
    mistakes = [*_in_archives(files), *([] if local_repo else _in_releases(service, spec)), *mistakes_in(spec, files)]
    if spec.metric and not (spec.good or known_good):
        mistakes.append(InputError("'metric' takes its threshold from both ends; give 'good' and 'bad'.", "good"))
    # The operator's own releases may hold any program.
    if recipe_of(service, spec.project, local_repo) == "llvm" and not project.releases:
        mistakes += mistakes_in_tools(spec, files)
    if mistakes:
        raise MistakesError(mistakes)


def recipe_of(service: Service, name: str, local_repo: str | None = None) -> Literal["llvm", "cmake"] | None:
    """As the configuration, a local repository or the project's recent jobs have it."""
    project = service.config.project(name, local_repo)
    if project.recipe:
        return project.recipe
    if project.is_local and Path(project.repo, "llvm/CMakeLists.txt").exists():
        return "llvm"
    if project.is_local and Path(project.repo, "CMakeLists.txt").exists():
        return "cmake"
    if local_repo:
        return None
    if re.search(r"/llvm-project(?:\.git)?/?$", project.repo):
        return "llvm"
    recent = select(Job.recipe, Job.ends, Job.local_repo).filter_by(project=name).order_by(Job.created_at.desc())
    with service.db.read() as session:
        rows = session.execute(recent.limit(_RECENT_JOBS))
        return next((recipe.name for recipe, ends, local in rows if recipe and ends and not local), None)


def _in_releases(service: Service, spec: JobSpec) -> Iterator[InputError]:
    ends = {end: wanted for end, text in (("good", spec.good), ("bad", spec.bad)) if (wanted := release_in(text))}
    with service.db.read() as session:
        names = session.scalar(select(ProjectRefs.names).filter_by(project=spec.project)) if ends else None
    releases = [name for name in names or () if re.fullmatch(r"\d+(\.\d+){1,2}", name)]
    known = sorted([*releases, *service.config.project(spec.project).releases], key=version_key) if releases else []
    for end, wanted in ends.items():
        if wanted not in (names or ()) and (error := unknown_release(wanted, known, end)):
            yield error


def _in_archives(files: Mapping[str, bytes]) -> Iterator[InputError]:
    room = _MOST_UNPACKED_BYTES
    for name in filter(is_archive, files):
        try:
            room -= sum(len(content) for _, content in files_in_archive(files[name], room))
        except ArchiveLimitError:  # the worker will read it, within the sandbox's limits
            return
        except DamagedArchiveError:
            yield InputError(f"{name} is damaged, encrypted or no archive; pack it again.", "files")

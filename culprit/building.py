"""Builds that a command makes in its own process, outside any job."""

import socket
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from sqlalchemy import update

from app.builds.records import add_build, built_releases, stored_digest
from app.db.models import Build
from app.errors import InputError, MachineError
from app.jobs.service import Service
from app.model.builds.errors import BuildError
from app.model.builds.estimate import first_build_of
from app.model.submission import Submission
from app.model.targets import Commit, Tree
from app.queue.outcomes import BuildEnded
from app.report.sentences import counted, first_build
from culprit import terminal
from culprit.progress import activity
from workers.building.builder import build
from workers.building.identity import build_tools
from workers.context import TaskContext
from workers.history.mirror import Mirror
from workers.packages.host import Host
from workers.store.builds import Source
from workers.store.stores import Stores
from workers.tasks.preparation import Preparation
from workers.tasks.resolution import newest_releases


class UnbuildableError(MachineError):
    pass


def build_here(commit: Tree, source: Source, mirror: Mirror, stores: Stores) -> str:
    """Returns the stored build's digest."""
    context, cost = TaskContext(terminal.say), first_build_of(source.recipe, None)
    terminal.say(f"Building {commit}. {first_build(cost)}" if cost else f"Building {commit}")
    with ThreadPoolExecutor(1) as thread, activity() as show:
        building = thread.submit(build, commit, source, mirror, stores, context)
        try:
            while wait([building], 0.25).not_done:
                show(context.last_line or "")
        finally:
            context.stop.set()
    ended: BuildEnded = building.result()
    if not ended.digest:
        raise UnbuildableError(f"{commit} does not build ({BuildError.read(ended.output).line}); try a neighbour.")
    with stores.current.service.db.write() as session:
        add_build(session, source.recipe, commit, ended, socket.gethostname())
    stores.settle(ended.series)
    return ended.digest


def build_releases(service: Service, host: Host, fields: dict[str, Any], local_repo: str | None) -> None:
    """With assertions and this job's tools, the newest first. Every later job that they serve uses them."""
    job, context, stores = Submission(**fields), TaskContext(terminal.say), Stores(service, host)
    if not job.build.assertions:
        raise InputError("The job turns assertions off; remove 'build.assertions', or leave out --assertions.")
    project = service.config.project(job.project, local_repo)
    node = (service.settings.cache, host, stores.current)
    recipe = Preparation(job.spec, job.files, project, build_tools(), [], *node, context).recipe("llvm")
    (mirror := Mirror(service.settings.home, project, context)).update()
    built = built_releases(service, job.project, recipe, stores.current.id)
    tags = reversed(newest_releases(mirror, job.versions))
    wanted = {tag.version: Commit(tag.commit) for tag in tags if tag.version not in built}
    if wanted:
        terminal.say(f"{counted(len(wanted), 'release')} to build with assertions: {', '.join(wanted)}")
    source = Source(job.project, local_repo, mirror.name, recipe)
    for version, commit in wanted.items():
        try:
            digest = stored_digest(service, recipe, commit, stores.current.id) or build_here(
                commit, source, mirror, stores
            )
        except UnbuildableError as error:
            terminal.say(f"Going on without {version}: {error}")
            continue
        with service.db.write() as session:
            session.execute(update(Build).filter_by(digest=digest, target=commit).values(release=version))

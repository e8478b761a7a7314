"""Builds that a command makes in its own process, outside any job."""

import socket
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any

from sqlalchemy import update

from app.builds.records import add_build, built_releases, stored_digest
from app.db.models import Build
from app.errors import InputError, MachineError
from app.jobs.service import Service
from app.model.builds.errors import BuildError
from app.model.builds.estimate import first_build_of
from app.model.builds.recipe import Recipe
from app.model.submission import Submission
from app.model.targets import Commit, Tree
from app.queue.outcomes import BuildEnded
from app.report.sentences import counted, first_build
from culprit import terminal
from culprit.progress import activity
from workers.context import TaskContext
from workers.packages.host import Host
from workers.store.stores import Stores
from workers.tasks.preparation import Preparation
from workers.tasks.resolution import newest_releases
from workers.workshop import Workshop


class UnbuildableError(MachineError):
    pass


def build_here(workshop: Workshop, commit: Tree, recipe: Recipe) -> str:
    """Returns the stored build's digest."""
    # A context of its own, since it is stopped at the end.
    context, cost = TaskContext(terminal.say), first_build_of(recipe, None)
    terminal.say(f"Building {commit}. {first_build(cost)}" if cost else f"Building {commit}")
    with ThreadPoolExecutor(1) as thread, activity() as show:
        building = thread.submit(replace(workshop, context=context).build, commit, recipe)
        try:
            while wait([building], 0.25).not_done:
                show(context.last_line or "")
        finally:
            context.stop.set()
    ended: BuildEnded = building.result()
    if not ended.digest:
        raise UnbuildableError(f"{commit} does not build ({BuildError.read(ended.output).line}); try a neighbour.")
    with workshop.service.db.write() as session:
        add_build(session, recipe, commit, ended, socket.gethostname())
    workshop.stores.settle(ended.series)
    return ended.digest


def build_releases(service: Service, host: Host, fields: dict[str, Any], local_repo: str | None) -> None:
    """With assertions and this job's tools, the newest first. Every later job that they serve uses them."""
    job, context, stores = Submission(**fields), TaskContext(terminal.say), Stores(service, host)
    if not job.build.assertions:
        raise InputError("The job turns assertions off; remove 'build.assertions', or leave out --assertions.")
    workshop = Workshop(stores, context, job.project, local_repo)
    recipe = Preparation(workshop, job.spec, job.files).recipe("llvm")
    (mirror := workshop.mirror).update()
    built = built_releases(service, job.project, recipe, stores.current.id)
    tags = reversed(newest_releases(mirror, job.versions))
    wanted = {tag.version: Commit(tag.commit) for tag in tags if tag.version not in built}
    if wanted:
        terminal.say(f"{counted(len(wanted), 'release')} to build with assertions: {', '.join(wanted)}")
    for version, commit in wanted.items():
        try:
            digest = stored_digest(service, recipe, commit, stores.current.id) or build_here(workshop, commit, recipe)
        except UnbuildableError as error:
            terminal.say(f"Going on without {version}: {error}")
            continue
        with service.db.write() as session:
            session.execute(update(Build).filter_by(digest=digest, target=commit).values(release=version))

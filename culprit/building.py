"""A build that a command makes in its own process, outside any job."""

import socket
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

from app.builds.records import add_build
from app.errors import MachineError
from app.model.builds.errors import BuildError
from app.model.builds.estimate import first_build_of
from app.model.builds.recipe import Recipe
from app.model.targets import Tree
from app.report.sentences import first_build
from culprit import terminal
from culprit.progress import activity
from workers.context import TaskContext
from workers.workshop import Workshop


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
    ended = building.result()
    if not ended.digest:
        raise MachineError(f"{commit} does not build ({BuildError.read(ended.output).line}); try a neighbour.")
    with workshop.service.db.write() as session:
        add_build(session, recipe, commit, ended, socket.gethostname())
    workshop.stores.settle(ended.series)
    return ended.digest

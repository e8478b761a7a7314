"""Which of a reproducer's steps a verdict needs, and in which folders. Workers and exported jobs both follow it."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager

from app.criteria.by_reference import differs_from
from app.model.run import Run, Step

RunScript = Callable[[str, str], list[Step]]
"""Given a step's name and script. A check that went with the step follows it, or stands alone if it failed."""


def run_steps(
    scripts: Mapping[str, str], new_folder: Callable[[], AbstractContextManager[RunScript]]
) -> tuple[Step, ...]:
    with new_folder() as run_script:
        steps = run_script("command", scripts["command"])
        if "run" in scripts and steps[0].succeeded:
            steps += run_script("run", scripts["run"])
        if "control" in scripts:
            steps += run_script("control", scripts["control"])
    run = Run(steps=tuple(steps))
    if "reference" not in scripts or ("run" in scripts and not run.step("run")) or run.outcome.lacked_gpu:
        return run.steps
    for _ in range(2):  # the second time shows whether it prints times or addresses
        with new_folder() as run_script:  # so that it cannot start the job's program by mistake
            steps += run_script("reference", scripts["reference"])
        if not differs_from(steps[-1], run):
            break
    return tuple(steps)

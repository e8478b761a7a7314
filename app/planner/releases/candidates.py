"""The ways to run a report's reproducer, each as a job of its own."""

import re

from app.model.gpu.offload import compiles
from app.model.patterns import per_line
from app.model.shell import commands_in
from app.model.spec import JobSpec, Reading
from app.planner.releases.survey import Survey

_DRIVER = re.compile(r"(?<![\w./=-])clang(?:\+\+)?(?= )")
_ERROR_BY_DEFAULT = r": error: .* \[-W([\w+-]+)\]$"  # -Werror's are marked [-Werror,-Wname]
_NO_DEVICE_LIBRARY = r"error: .*(?:\.bc'|Producer: 'LLVM|ROCm device library)"


def alternatives_of(spec: JobSpec) -> list[JobSpec]:
    """One with a reference has no use for the job's rules."""
    candidates = []
    for reading in () if spec.is_edited or spec.metric else spec.alternatives:
        steps = reading.model_dump(exclude={"guessed"})
        rules: dict[str, object] = {"bad_when": (), "good_when": ()} if reading.reference else {}
        if reading.run or not spec.gpu:
            candidates.append(spec.model_copy(update=steps | rules | {"drafted": reading}))
    return candidates


def repair_of(survey: Survey) -> tuple[JobSpec, str] | None:
    """With a flag that lets more releases take the input, and that flag."""
    spec, criterion = survey.spec, survey.shown.criterion if survey.shown else None
    runs = [runs[0] for runs in survey.evidence.runs.values() if not (criterion and criterion.tally(runs).bad)]
    outputs, flag = "\n".join(run.steps[0].output for run in runs), None
    if survey.samples.kind not in ("error", "warning", "accepts-invalid", "any"):
        flag = next((f"-Wno-error={name}" for name in per_line(_ERROR_BY_DEFAULT).findall(outputs)), None)
    if per_line(_NO_DEVICE_LIBRARY).search(outputs) and not spec.run:
        flag = "-nogpulib -c" if any(call.links for call in compiles(commands_in(spec.command))) else "-nogpulib"
    if not flag or flag in spec.command or spec.is_edited or not _DRIVER.search(spec.command):
        return None
    command, reference = (_DRIVER.sub(rf"\g<0> {flag}", script or "") for script in (spec.command, spec.reference))
    reading = Reading(command=command, run=spec.run, reference=reference, guessed=spec.is_guess)
    return spec.model_copy(update={"command": command, "reference": reading.reference, "drafted": reading}), flag

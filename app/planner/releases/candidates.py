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
    """One with a reference or a symptom of its own has no use for the job's rules."""
    candidates = []
    for reading in () if spec.is_edited or spec.metric else spec.alternatives:
        fields = reading.model_dump(include={"command", "run", "reference"}) | {"drafted": reading}
        if reading.reference or reading.symptom:
            fields |= {"bad_when": (), "good_when": ()}
        if reading.control or reading.symptom:
            fields["control"] = reading.control
        if reading.symptom:
            fields["symptom"] = reading.symptom
        if reading.symptom and spec.symptom and spec.symptom.kind == "hang":  # its limit was set for that
            fields["timeout"] = JobSpec.model_fields["timeout"].default
        if reading.run or not spec.gpu:
            candidates.append(spec.model_copy(update=fields))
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

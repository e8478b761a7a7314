"""Choosing what an offload job runs with, and refusing, before any build, one that could only go wrong."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from app.errors import InputError
from app.model.builds.needs import Needs
from app.model.gpu.equipment import Placement, Toolkit, ToolkitKind, plain_architecture, vendor_of
from app.model.gpu.offload import TRIPLES, Compile, compiles
from app.model.revisions import version_key
from app.model.shell import Command, commands_in
from app.model.spec import JobSpec

_ASKS_THE_GPU = re.compile(
    r"--offload-arch=native|-Xopenmp-target\S* +-march=native"
    r"|(?<![\w-])(?:nvptx-arch|amdgpu-arch|offload-arch|nvidia-smi|rocminfo|rocm_agent_enumerator)\b"
)
_HIDES_THE_GPU = re.compile(r"""\b(?:CUDA|ROCR|HIP)_VISIBLE_DEVICES=(?!["']?0)\S*""")
# It changed the header of GPU binaries, and OpenMP's runtime crashed on that until September 2025.
_NEW_ELF_CUDA = 13


class OldestClang(NamedTuple):
    """What the driver at the older end of the range knows."""

    name: str
    architectures: Collection[str]
    newest_cuda: str | None
    takes_offload_arch: bool
    """For OpenMP."""
    major: int | None = None


def place(
    spec: JobSpec,
    files: Mapping[str, bytes],
    needs: Needs,
    toolkits: Collection[Toolkit],
    oldest: OldestClang | None = None,
    *,
    commands: Sequence[Command] | None = None,
    used_gpu: str | None = None,
    mounts: Sequence[str] = (),
) -> Placement:
    """Without `commands`, from all the text that the job has."""
    commands = spec.reproducer.commands(files) if commands is None else commands
    if used_gpu and not spec.run:
        raise InputError("'command' starts a GPU program, and only 'run' gets a GPU; move that there.", "command")
    calls = [call for call in compiles(commands) if call.language]
    for call in calls:
        _check_flags(call, needs, mounts)
    if calls:
        _check_steps(spec, files)
    if oldest:
        _check_oldest(oldest, calls, needs)
    cards = _cards(spec, files, needs, used_gpu)
    if (cards or spec.gpu) and (hiding := _first(_HIDES_THE_GPU, commands)):
        raise InputError(f"{hiding[0]} would hide the one GPU that the step 'run' gets; remove it.", "run")
    kinds = _kinds_of_toolkit(spec, spec.reproducer.commands(files), calls, needs, cards)
    choices = [_suitable_toolkits(kind, calls, needs, toolkits, oldest, bool(cards)) for kind in kinds]
    first = choices[0][0] if choices else None
    # Few nodes have both vendors' toolkits installed, but any can download one.
    second = max(choices[1], key=lambda t: t.downloaded != choices[0][0].downloaded) if choices[1:] else None
    return Placement(toolkit=first, second_toolkit=second, architectures=cards)


def _check_flags(call: Compile, needs: Needs, mounts: Sequence[str]) -> None:
    unnamed = call.language == "openmp" and not needs.architectures and not call.has("-cc1|-fc1")
    if asks := _ASKS_THE_GPU.search(call.command.text) or (
        unnamed and not call.has("-fsyntax-only|-E") and call.vendors
    ):
        how = f"'{asks[0]}'" if isinstance(asks, re.Match) else "Offloading with no architecture named"
        raise InputError(
            f"{how} asks a GPU for its architecture, and compiling has none; name one, as in {_portable('sm_80')}.",
            "command",
        )
    path = re.search(r"--(?:cuda|rocm)-path=(/\S*)", call.command.text)
    if path and not any(PurePosixPath(path[1]).is_relative_to(folder) for folder in ("/usr", *mounts)):
        raise InputError(
            f"{path[0]} is out of the sandbox's sight; remove the flag, and Culprit supplies a toolkit.", "command"
        )


def _check_steps(spec: JobSpec, files: Mapping[str, bytes]) -> None:
    commands = commands_in(spec.command)
    if asks := _first(_ASKS_THE_GPU, commands):
        raise InputError(
            f"'{asks[0]}' asks for a GPU, and only the step 'run' has one; name the architecture instead.", "command"
        )
    links = any(call.links and call.vendors for call in compiles(commands))
    if links and not spec.source and (program := _program(commands, files)):
        raise InputError(
            f"'command' starts {program}, which would find no GPU and run on the host; move that to 'run'.", "command"
        )


def _check_oldest(oldest: OldestClang, calls: Sequence[Compile], needs: Needs) -> None:
    for name in needs.architectures:
        older = [known for known in oldest.architectures if vendor_of(known) == vendor_of(name)]
        if older and name not in older and not name.endswith("generic"):
            example = max(older, key=lambda known: (len(known), known))
            raise InputError(
                f"{oldest.name} does not know {name}; compile for {example}, or start from a newer revision.", "command"
            )
    for call in calls:
        ignored = call.language == "openmp" and call.has(r"--offload-arch=\S+") and not call.has(r"-Xopenmp-target\S*")
        if ignored and call.architectures and not oldest.takes_offload_arch:
            raise InputError(
                f"{oldest.name} ignores --offload-arch for OpenMP, and would pass without offloading; "
                f"write {_portable(call.architectures[0])} instead.",
                "command",
            )


def _cards(spec: JobSpec, files: Mapping[str, bytes], needs: Needs, used_gpu: str | None) -> tuple[str, ...]:
    """An offloading program runs only on the cards that it is compiled for."""
    if not needs.architectures:
        return (used_gpu,) if used_gpu and not spec.gpu else ()
    if not (spec.run and (spec.gpu or used_gpu or (not spec.source and _program(commands_in(spec.run), files)))):
        return ()
    if not spec.gpu:
        return needs.architectures
    by_vendor = [name for name in needs.architectures if vendor_of(name) in spec.gpu]
    named = [gpu for gpu in spec.gpu if any(_runs_on(name, gpu, needs) for name in needs.architectures)]
    if not by_vendor and not named:
        raise InputError(
            f"The program is compiled for {' and '.join(needs.architectures)}, and would not run on "
            f"{' or '.join(spec.gpu)}; make the flags and 'gpu' agree.",
            "gpu",
        )
    return tuple(dict.fromkeys(by_vendor + named))


def _runs_on(compiled: str, card: str, needs: Needs) -> bool:
    compiled, card = plain_architecture(compiled), plain_architecture(card)
    if not (compiled.startswith("sm_") and card.startswith("sm_")):
        return compiled == card
    # Machine code suits later cards of its generation. CUDA programs may also carry PTX, which suits all later ones.
    return int(compiled[3:]) <= int(card[3:]) and (compiled[:-1] == card[:-1] or "openmp" not in needs.offload)


def _kinds_of_toolkit(
    spec: JobSpec, commands: Sequence[Command], calls: Sequence[Compile], needs: Needs, cards: Sequence[str]
) -> list[ToolkitKind]:
    """That of the cards first."""
    using = [call for call in calls if call.takes_toolkit]
    vendors = {vendor for call in using for vendor in call.vendors} if calls else {*map(vendor_of, needs.architectures)}
    assembled = any(call.assembles and "nvidia" in call.vendors for call in calls)
    if not ("nvidia" in vendors or assembled or _calls_cuda(commands)):
        gpus = spec.gpu or (() if needs.architectures else cards)
        return ["ROCm"] if "amd" in {*vendors, *map(vendor_of, gpus)} else []
    if "amd" not in vendors:
        return ["CUDA"]
    return ["ROCm", "CUDA"] if {*map(vendor_of, cards)} == {"amd"} else ["CUDA", "ROCm"]


def _suitable_toolkits(
    kind: ToolkitKind,
    calls: Sequence[Compile],
    needs: Needs,
    toolkits: Collection[Toolkit],
    oldest: OldestClang | None,
    on_gpu: bool,
) -> list[Toolkit]:
    """The best first."""
    names = [n for n in needs.architectures if n.startswith("sm_" if kind == "CUDA" else "gfx") and "generic" not in n]
    offered = [toolkit for toolkit in toolkits if toolkit.kind == kind]
    suitable = [t for t in offered if {*map(plain_architecture, names)} <= {*t.architectures}]
    if not offered:
        raise InputError(f"The job needs {kind}, which no worker has; list it under 'toolkits' in the configuration.")
    if not suitable:
        raise InputError(
            f"{' and '.join(sorted({*map(str, offered)}))} cannot compile for {' and '.join(names)}; "
            "choose another architecture, or list a toolkit that knows it under 'toolkits' in the configuration."
        )
    if oldest and oldest.major and any(call.takes_toolkit for call in calls):
        suitable = _readable_by(oldest.name, oldest.major, suitable)
    known = version_key(oldest.newest_cuda) if oldest and oldest.newest_cuda and kind == "CUDA" else None
    if known and any(call.takes_toolkit_headers for call in calls):
        suitable = [toolkit for toolkit in suitable if version_key(toolkit.version)[0] <= known[0]]
        if oldest and not suitable:
            raise InputError(
                f"{oldest.name} cannot read the headers of a CUDA newer than {known[0]}; compile with -nogpuinc, "
                f"start from a newer revision, or list CUDA {oldest.newest_cuda} under 'toolkits' in the configuration."
            )

    if on_gpu and kind == "CUDA" and "openmp" in needs.offload and not (known and known[0] >= _NEW_ELF_CUDA):
        suitable = [toolkit for toolkit in suitable if version_key(toolkit.version)[0] < _NEW_ELF_CUDA] or suitable

    if not known and any(call.takes_toolkit_headers for call in calls):  # the releases go back to 13
        suitable = [toolkit for toolkit in suitable if version_key(toolkit.version)[0] < _NEW_ELF_CUDA] or suitable

    def preference(toolkit: Toolkit) -> tuple[object, ...]:
        """The operator's own first. Then the newest that the whole range knows, else the oldest."""
        version = version_key(toolkit.version)
        familiar = bool(known and version <= known) or kind == "ROCm"
        return toolkit.downloaded, not familiar, [-part for part in version] if familiar else version

    return sorted(suitable, key=preference)


def _readable_by(clang: str, major: int, toolkits: Sequence[Toolkit]) -> list[Toolkit]:
    if readable := [toolkit for toolkit in toolkits if toolkit.oldest_clang <= major]:
        return readable
    raise InputError(
        f"{clang} cannot read the device libraries of {toolkits[0]}; compile with -nogpulib, "
        "start from a newer revision, or list an older ROCm under 'toolkits' in the configuration."
    )


def _program(commands: Sequence[Command], files: Mapping[str, bytes]) -> str | None:
    """One that the job built, if a command starts it."""
    programs = (command.program for command in commands)
    return next((name for name in programs if name.startswith("./") and name[2:] not in files), None)


def _calls_cuda(commands: Sequence[Command]) -> bool:
    tools = ("ptxas", "nvlink", "fatbinary", "nvcc")
    return any(command.program in tools or re.search(r"\$\{?CUDA_PATH", command.text) for command in commands)


def _first(pattern: re.Pattern[str], commands: Sequence[Command]) -> re.Match[str] | None:
    return next(filter(None, (pattern.search(command.text) for command in commands)), None)


def _portable(architecture: str) -> str:
    triple = TRIPLES[vendor_of(architecture)]
    return f"-fopenmp-targets={triple} -Xopenmp-target={triple} -march={architecture}"

"""The GPU that a report is about."""

import re
from collections.abc import Sequence

from app.intake.passages import Passage, first_match
from app.model.gpu.equipment import vendor_of
from app.model.gpu.offload import ARCHITECTURE, TRIPLES, compiles
from app.model.shell import commands_in

_PRODUCTS = {
    "sm_37": "K80",
    "sm_60": "P100",
    "sm_61": r"GTX ?10\d0",
    "sm_70": "V100|Titan V",
    "sm_75": r"(Tesla|NVIDIA) T4|RTX ?20\d0|GTX ?16\d0",
    "sm_80": "A100|A800|A30",
    "sm_86": r"A10G?|A40|RTX ?A\d000|RTX ?30\d0",
    "sm_87": "Jetson (AGX )?Orin",
    "sm_89": r"L40S?|NVIDIA L4|RTX ?40\d0|RTX ?\d000 Ada",
    "sm_90": "H100|H200|H800|GH200",
    "sm_100": "G?B200|B100",
    "sm_120": r"RTX ?50\d0",
    "gfx906": "MI-?[56]0|Radeon VII",
    "gfx908": "MI-?100",
    "gfx90a": "MI-?2[015]0X?",
    "gfx942": "MI-?3(00|25)[AX]?",
    "gfx950": "MI-?35[05]X?",
    "gfx1030": "RX ?6[89][05]0( ?XT)?",
    "gfx1100": "(RX ?|W)7900( ?XTX?)?",
    "gfx1201": "RX ?9070( ?XT)?",
}
_USUAL = {"nvidia": "sm_80", "amd": "gfx90a"}
_ARCHITECTURE = r"(?i)(?:^|[^a-z0-9])(sm_\d{2,3}[af]?|gfx(?:1\d{3}|[6-9]\d[0-9a-f]))(?:$|[^a-z0-9])"
_TARGET = r"\b(nvptx64|nvptx|amdgcn|spirv64)\b"


def read_gpu(passages: Sequence[Passage], command: str) -> tuple[str, str] | None:
    """An architecture, else that of a product, else a target; with its origin."""
    passages = [Passage("command", command, place="the command"), *passages]
    if found := first_match(_ARCHITECTURE, passages, 1):
        return found[0].lower(), found[1]
    prose = [passage for passage in passages if passage.kind != "source"]
    if found := first_match(r"(?i)\bcompute(?: capability)?:? (\d{1,2}\.\d)\b", prose, 1):
        return f"sm_{found[0].replace('.', '')}", found[1]
    if found := first_match(rf"(?i)\b({'|'.join(_PRODUCTS.values())})\b", prose):
        for architecture, products in _PRODUCTS.items():
            if re.fullmatch(products, found[0], re.IGNORECASE):
                return architecture, ", ".join(found)
    return first_match(_TARGET, passages)


def name_architecture(command: str, reported: str | None) -> tuple[str, str]:
    """An offloading command with its architecture in the form that all releases know, and a note if that changed it.

    Without one, the compiler would ask the machine's own GPU, or take a default that the toolkit has dropped.
    """
    call = next(iter(compiles(commands_in(command))), None)
    if not (call and call.language) or call.has("-f?cc?1|-Xopenmp-target\\S*"):
        return command, ""
    is_openmp = call.language == "openmp" and not command.startswith("flang")
    if len(call.architectures) > is_openmp or not (call.vendors or call.has("--offload-arch=native")):
        return command, ""
    vendor = min(call.vendors, default=vendor_of(reported) if reported and is_architecture(reported) else "nvidia")
    fits = reported and is_architecture(reported) and vendor_of(reported) == vendor
    architecture = next(iter(call.architectures), reported if fits else _USUAL[vendor])
    flags = f"--offload-arch={architecture}"
    if is_openmp:  # clang 14 ignores --offload-arch for OpenMP
        target = re.search(r"-fopenmp-targets=([\w-]+)", command)
        triple = target[1] if target else TRIPLES[vendor]
        flags = f"{'' if target else f'-fopenmp-targets={triple} '}-Xopenmp-target={triple} -march={architecture}"
    why = "which older releases know" if call.architectures else "from the report" if fits else "as a guess"
    return f"{re.sub(r' --offload-arch=[^ ]+', '', command)} {flags}", f"The architecture is named by {flags}, {why}."


def is_architecture(name: str) -> bool:
    return bool(ARCHITECTURE.fullmatch(name))

"""What a job needs built, by its commands and files."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Self, get_args

from app.model.builds.tools import BACKENDS, NATIVE, TOOLS, drivers_in, tools_in
from app.model.gpu.offload import Compile, Language, compiles
from app.model.patterns import per_line
from app.model.scripts import is_archive
from app.model.shell import Command
from app.model.spec import JobSpec, Runtime
from app.model.usage import Usage, default_compilers
from app.model.value import Value

# An -O0 build takes a third of the time and runs so many times slower, which shows from about this much input.
UNOPTIMIZED_SLOWDOWN = 14
HEAVY_INPUT_BYTES = 1 << 20

_TARGET_FLAG = re.compile(r"-(?:mtriple|triple|target)[= ]+['\"]?([\w.-]+)")
_LLC_ARCH_FLAG = re.compile(r"-march[= ]+['\"]?([\w.-]+)")
_GPU_WORD = re.compile(r"\b(?:sm_\d+|gfx\d\w+|nvptx|amdgcn|amdgpu[\d.a-f]*-amd)")
_TEST_DIALECT = re.compile(rb'[\s"!#]test\.[a-z_]')
_GPU_BACKENDS = {"nvidia": "NVPTX", "amd": "AMDGPU"}


CompilerRtPart = Literal["asan", "cfi", "dfsan", "fuzzer", "hwasan", "msan", "profile", "safestack", "tsan", "ubsan"]
COMPILER_RT_PARTS = get_args(CompilerRtPart)
# What is left out unless a job calls for it.
Feature = Literal["analyzer", "lto", "mlir-tests", "polly", CompilerRtPart]
_SANITIZERS: dict[str, Feature] = {
    "address": "asan", "leak": "asan", "cfi": "cfi", "dataflow": "dfsan", "fuzzer": "fuzzer", "hwaddress": "hwasan",
    "memory": "msan", "safe-stack": "safestack", "thread": "tsan",
}  # fmt: skip
_PROFILES = r"--coverage|-fprofile-arcs|-f(?:cs-)?profile-(?:instr-)?generate(?:=\S*)?"


class Needs(Value):
    tools: tuple[str, ...]
    backends: tuple[str, ...]
    assertions: bool
    optimize: bool
    offload: tuple[Language, ...] = ()
    runtimes: tuple[Runtime, ...] = ()
    architectures: tuple[str, ...] = ()
    """Of the GPUs that offloading compiles for."""
    features: tuple[Feature, ...] = ()

    @property
    def projects(self) -> list[str]:
        return sorted(
            {project for tool in self.tools for project in TOOLS[tool].projects} | {"polly"} & {*self.features}
        )

    def is_within(self, other: Self) -> bool:
        return all({*getattr(self, part)} <= {*getattr(other, part)} for part in EXTENT)


# A build that has more of each of these can run the job too.
EXTENT = {"tools", "backends", "offload", "runtimes", "architectures", "features"}


class Inputs(NamedTuple):
    """What a job's files add to its commands."""

    backends: frozenset[str] = frozenset()
    """For a command that names no target."""
    required_backends: frozenset[str] = frozenset()
    include_openmp: bool = False
    use_test_dialect: bool = False
    are_heavy: bool = False

    @classmethod
    def of(cls, spec: JobSpec, files: Mapping[str, bytes]) -> Self:
        are_packed = bool(spec.source) or any(map(is_archive, files))
        starts = [content[:HEAVY_INPUT_BYTES] for content in files.values()]
        return cls(
            frozenset(_backends(triple for name in files for triple in triples_in(name, files[name]))),
            frozenset(_backends_of_tests(files) if spec.reproducer.calls_lit else ()),
            are_packed or any(re.search(rb"<omp\.h>|(?i:use +omp_lib)", start) for start in starts),
            any(name.endswith(".mlir") and _TEST_DIALECT.search(files[name]) for name in files),
            are_packed or sum(map(len, files.values())) > HEAVY_INPUT_BYTES,
        )


def infer_needs(spec: JobSpec, files: Mapping[str, bytes], commands: Sequence[Command] | None = None) -> Needs:
    """Without `commands`, from all the text that the job has."""
    commands = spec.reproducer.commands(files) if commands is None else commands
    if default_compilers(spec, files) and not any(map(tools_in, commands)):
        commands = [*commands, Command(("clang",)), Command(("clang++",))]
    return needs_of(spec, commands, Inputs.of(spec, files))


def needs_of(spec: JobSpec, commands: Sequence[Command], inputs: Inputs) -> Needs:
    calls = compiles(commands)
    runtimes = _runtimes(calls, inputs) if spec.build.runtimes is None else set(spec.build.runtimes)
    architectures = spec.build.architectures or [name for call in calls for name in call.architectures]
    offload = {call.language for call in calls if call.language}
    if architectures and "openmp" in runtimes and not offload:  # the flags are out of sight, in an archive
        offload.add("openmp")
    tools = {*spec.build.tools} or {tool for command in commands for tool in tools_in(command)}
    backends = {*spec.build.backends} or {b for command in commands for b in _backends_for(command, inputs.backends)}
    backends |= inputs.required_backends
    if runtimes:
        tools.add("clang")
        backends |= {NATIVE} | _backends(architectures)
    if offload and "AMDGPU" in backends and any(call.assembles for call in calls):
        tools.add("ld.lld")  # the device's linker
    features = _features(commands, calls)
    if "mlir-opt" in tools and inputs.use_test_dialect:
        features.add("mlir-tests")
    if "lto" in features:
        tools.add("ld.lld")  # GNU ld would need a plugin, and that needs its headers
    timed = spec.metric is not None or any(rule.timed_out for rule in spec.bad_when)
    return Needs(
        tools=tuple(sorted(tools)),
        backends=tuple(sorted(backends or inputs.backends or {NATIVE})),
        assertions=spec.build.assertions,
        optimize=(timed or inputs.are_heavy) if spec.build.optimize is None else spec.build.optimize,
        offload=tuple(sorted(offload)),
        runtimes=tuple(sorted(runtimes)),
        architectures=tuple(sorted(set(architectures))),
        features=tuple(sorted(features)),
    )


def with_used_tools(spec: JobSpec, usage: Usage) -> JobSpec:
    """A tool that a run has called is needed even if the job lists others."""
    if not spec.build.tools:
        return spec
    tools = {*spec.build.tools, *(tool for command in usage.commands for tool in tools_in(command))}
    return spec.model_copy(update={"build": spec.build.model_copy(update={"tools": tuple(sorted(tools))})})


def _runtimes(calls: Sequence[Compile], inputs: Inputs) -> set[Runtime]:
    """Building them is slow, so a command that stops short of linking goes without where it can."""
    runtimes: set[Runtime] = set()
    for call in calls:
        has_device_runtime = call.language == "openmp" and call.takes_device_libraries
        if call.openmp and (call.links or inputs.include_openmp or has_device_runtime):
            runtimes.add("openmp")
        if call.links and "flang" in drivers_in(call.command):
            runtimes.add("flang")
        if _parts_of_compiler_rt(call) or (call.links and call.has(r"--?rtlib=compiler-rt")):
            runtimes.add("compiler-rt")
        if call.has(r"--?stdlib=libc\+\+"):
            runtimes.add("libc++")
    return runtimes


def _parts_of_compiler_rt(call: Compile) -> set[Feature]:
    if not call.links:
        return set()
    parts: set[Feature] = {_SANITIZERS.get(name, "ubsan") for name in call.sanitizers}
    return parts | {"profile"} if call.has(_PROFILES) else parts


def _features(commands: Sequence[Command], calls: Sequence[Compile]) -> set[Feature]:
    features = {part for call in calls for part in _parts_of_compiler_rt(call)}
    if any(call.links and call.has(r"-flto(?:=\S+)?") and not call.has(r"-fuse-ld=\S+") for call in calls):
        features.add("lto")
    for command in commands:
        if (
            tools_in(command)
            and re.search(r"\s--?analyze\b|clang-analyzer-", command.text)
            and "opt" not in tools_in(command)
        ):
            features.add("analyzer")
        if tools_in(command) and re.search(r"[\s=,('\"]-{0,2}polly(?:-[a-z]|[\s<]|$)", command.text):
            features.add("polly")
        if "mlir-opt" in tools_in(command) and re.search(r"[-(,]test-[a-z]", command.text):
            features.add("mlir-tests")
    return features


def _backends_for(command: Command, input_backends: frozenset[str]) -> set[str]:
    targets = {TOOLS[tool].target for tool in tools_in(command)}
    named = _backends(_TARGET_FLAG.findall(command.text))
    gpus = _backends(_GPU_WORD.findall(command.text))
    if drivers_in(command):
        return (named or {NATIVE}) | gpus | {_GPU_BACKENDS[vendor] for vendor in Compile(command).vendors}
    if targets & {"lli", "mlir-runner", "mlir-cpu-runner"}:
        return {NATIVE}
    if targets & {"llc", "opt", "llvm-mc", "llvm-mca"}:
        return named or _backends(_LLC_ARCH_FLAG.findall(command.text)) or gpus or {*input_backends}
    return named | gpus  # a flag kept in a shell variable, say


def _backends(architectures: Iterable[str]) -> set[str]:
    first_matches = (next((b for b, start in BACKENDS.items() if re.match(start, a)), None) for a in architectures)
    return {backend for backend in first_matches if backend}


def _backends_of_tests(files: Mapping[str, bytes]) -> set[str]:
    """lit skips a test without those that it requires, or that its folder is named after."""
    required = {name for text in files.values() for name in re.findall(rb"(\w+)-registered-target", text[:20_000])}
    folders = {folder for name in files for folder in name.split("/")[:-1]}
    return {backend for backend in BACKENDS if backend in folders or backend.lower().encode() in required}


def triples_in(name: str, content: bytes) -> list[str]:
    if name.endswith(".bc") or content.startswith(
        b"BC\xc0\xde"
    ):  # bitcode's string table, at its end, spells the triple out
        return per_line(rf"((?:{'|'.join(BACKENDS.values())})\w*)-\w*-\w").findall(content[-65_536:].decode("latin-1"))
    return [triple.decode() for triple in re.findall(rb'target[ _]triple *= *"([\w.-]+)', content)]

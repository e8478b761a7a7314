"""What a failure says about its cause, held against each commit's paths and subject. No commit is ruled out."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence, Set
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from app.criteria.failure import Failure
from app.model.builds.needs import Needs
from app.model.builds.tools import BACKENDS, TOOLS, drivers_in, tools_in
from app.model.shell import commands_in
from app.model.spec import JobSpec
from app.planner.commits.belief import Weights

# Both are fitted by `python -m benchmarks.fit`.
# The logarithm of the factor by which each trait makes a commit likelier.
TRAITS = {"no_source": -4.0, "not_built": -4.0, "size": 0.4, "has_tests": 0.9, "transforms": 0.9}
TRAITS |= {"cosmetic": -0.6, "tidies": -0.7, "optimises": 0.4, "second_try": 0.9}
# How often the culprit is among the commits that each kind of clue points to. The rest covers wrong clues.
SHARES = {"named_path": 0.17, "named_subject": 0.43, "backend": 0.06, "stage": 0.19}

_NOT_SOURCE = re.compile(r"(^|/)(tests?|unittests|docs|examples|www|gn|bazel|\.\w+)/|\.(md|rst)$")
_TEST = re.compile(r"(^|/)tests?/")
_BACKEND = re.compile(rf"lib/Target/({'|'.join(BACKENDS)})/")
_RUNTIMES = {
    "openmp": "openmp/|offload/",
    "flang": "flang-rt/|flang/runtime/",
    "compiler-rt": "compiler-rt/",
    "libc++": "libcxx|libunwind/",
}
_STAGES = {"opt": "lib/(Transforms|Analysis|IR|Passes)/", "llc": "lib/(CodeGen|MC|Target)/"}
_COSMETIC = re.compile(r"\bNFCI?\b|(?i:\b(typo|comment|warning|unused|whitespace)s?\b)")
_SECOND_TRY = re.compile(r"(?i)\bre-?(land|commit|appl|submit)")
_TRANSFORMS = re.compile(r"lib/(Transforms|Analysis|CodeGen|Sema|AST)/|lib/Target/\w+/[^/]+$")
_OPTIMISES = re.compile(r"(?i)\b(fold|combin|optimi[sz]|teach|enabl|improv|canonicali[sz]|generali[sz]|extend|allow)")
_TIDIES = re.compile(r"(?i)\b(renam|clean ?up|format|remove|delete|move|refactor|const|include|print|dump)")
_TAG = re.compile(r"\[([^]]+)\]|^([\w /-]+):")
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*")
_EVERYDAY_FLAG = re.compile(
    r"m(triple|arch|cpu|attr|llvm)|(print|debug|verify|disable|start|stop)\b.*|passes|run-pass|(file|ou)type|analyze"
    r"|target|triple|std|emit-llvm|o\d?|s|c|g|x\w*|[dilw][A-Z/.].*",
    re.IGNORECASE,
)
_PASS_LIST = re.compile(r"-(?:passes|run-pass|(?:start|stop)-(?:before|after))[= ]+(\S+)")
_MAX_NAMES = 24
_SMALL_RANGE = 100  # in a range of about this length, a clue that fits one commit may do so by chance


class Change(NamedTuple):
    subject: str
    paths: Sequence[str]


class Clues(NamedTuple):
    names: tuple[str, ...] = ()
    """Of passes, flags, files and classes."""
    backends: tuple[str, ...] = ()
    """Those that are built. Nothing is known of them, if empty."""
    stages: tuple[str, ...] = ()
    """Patterns for the paths that do the work of the job's tools."""
    runtimes: tuple[str, ...] = ()
    """Patterns for the paths that are built apart from the compiler."""


def clues_of(spec: JobSpec, needs: Needs, failure: Failure | None, guilty_pass: str | None = None) -> Clues:
    names = [guilty_pass.removesuffix("Pass")] if guilty_pass else []
    if failure:
        names += [failure.file.partition(".")[0], failure.pass_name.removesuffix("Pass")]
        names += [frame.removeprefix("llvm::").removeprefix("clang::").split("::")[0] for frame in failure.frames]
    for command in filter(tools_in, commands_in(spec.command)):
        flags = [flag for flag in re.findall(r"\s--?(\w[\w-]*)", command.text) if not _EVERYDAY_FLAG.fullmatch(flag)]
        names += [flag.removeprefix("f") for flag in flags] if drivers_in(command) else flags
        for passes in _PASS_LIST.findall(command.text):  # not `function(...)`, nor what stands in <>
            names += re.findall(r"[\w-]+(?![\w(-])", re.sub(r"default<.*?>|<.*?>", "", passes))
    runtimes = tuple(_RUNTIMES[runtime] for runtime in needs.runtimes)
    stages = {_STAGES[tool] for tool in needs.tools if tool in _STAGES}
    stages |= {f"^{TOOLS[tool].projects[0]}/" for tool in needs.tools if TOOLS[tool].projects}
    names = [name[:100] for name in dict.fromkeys(names) if _WORD.search(name)][:_MAX_NAMES]
    return Clues(tuple(names), needs.backends, (*sorted(stages), *runtimes), runtimes)


class Features(NamedTuple):
    """A row for each commit."""

    traits: Weights
    pointers: Weights
    """For each kind of clue: nothing if it points elsewhere, and the more the fewer commits it points to."""

    def likelihood(self, traits: Iterable[float], shares: Sequence[float]) -> Weights:
        weights: Weights = np.exp(self.traits @ [*traits]) * (1 - sum(shares) + self.pointers @ shares)
        return weights


def likelihood(changes: Sequence[Change], clues: Clues, built_from: Set[str]) -> Weights:
    return features(changes, clues, built_from).likelihood(TRAITS.values(), [*SHARES.values()])


def features(changes: Sequence[Change], clues: Clues, built_from: Set[str]) -> Features:
    """`built_from` holds the files that the build read, if they are known."""
    touched: dict[str, list[int]] = defaultdict(list)
    for index, change in enumerate(changes):
        for path in change.paths:
            touched[_place(path)].append(index)
    sources = [path for path in touched if not _NOT_SOURCE.search(path)]
    folders = {_folder(path) for path in built_from}  # by folder, because files come and go along the range

    def is_built(path: str) -> bool:
        if (backend := _BACKEND.search(path)) and clues.backends:
            return backend[1] in clues.backends
        return not folders or _folder(path) in folders or any(re.match(start, path) for start in clues.runtimes)

    def count(paths: Iterable[str]) -> Weights:
        indices = np.array([index for path in paths for index in touched[path]], dtype=int)
        return np.bincount(indices, minlength=len(changes)).astype(float)

    def said(pattern: re.Pattern[str], reading: Callable[[str], str] = str) -> Weights:
        return np.array([bool(pattern.search(reading(change.subject))) for change in changes], dtype=float)

    built = [*filter(is_built, sources)]
    size, has_source = count(built), count(sources) > 0
    traits = {
        "no_source": ~has_source,
        "not_built": has_source & (size == 0),
        "size": np.log(np.clip(size, 1, 10)),
        "has_tests": count(filter(_TEST.search, touched)) > 0,
        "cosmetic": said(_COSMETIC),
        "second_try": said(_SECOND_TRY),
        "transforms": count(filter(_TRANSFORMS.search, built)) > 0,
        "optimises": said(_OPTIMISES),
        "tidies": said(_TIDIES),
    }
    names = [_name_pattern(name) for name in clues.names]
    groups = {
        "named_path": [count(path for path in touched if name.search(_path_key(path))) for name in names],
        "named_subject": [said(name, _subject_key) for name in names],
        "backend": [count(filter(_BACKEND.search, built))] if clues.backends else [],
        "stage": [count(filter(re.compile(stage).search, built)) for stage in clues.stages],
    }
    pointers = [_pointer(groups[kind], size > 0) for kind in SHARES]
    return Features(np.column_stack([traits[name] for name in TRAITS]).astype(float), np.column_stack(pointers))


def _pointer(groups: Sequence[Weights], relevant: np.typing.NDArray[np.bool]) -> Weights:
    members = [hits for group in groups if (hits := (group > 0) & relevant).any()]
    rarities = [hits * (relevant.sum() + _SMALL_RANGE) / (hits.sum() + 1) for hits in members]
    return np.mean(rarities, axis=0) if members else np.zeros(len(relevant))


def _folder(path: str) -> str:
    return path.rpartition("/")[0]


@lru_cache(maxsize=1 << 16)
def _place(path: str) -> str:
    """A test counts only for its folder, which is named after what it tests."""
    return f"{_folder(path)}/" if _TEST.search(path) else path


def _name_pattern(name: str) -> re.Pattern[str]:
    """`gvn-hoist` and `GVNHoistPass` find GVNHoist.cpp; `dse` finds DeadStoreElimination.cpp and [DSE]."""
    words = [word.lower() for word in _WORD.findall(name)]
    if len(whole := "".join(words)) <= 4:
        return re.compile(f"/{whole}/")
    return re.compile("[^/]*".join(word[:6] for word in words) if words[1:] else whole)


@lru_cache(maxsize=1 << 16)
def _path_key(path: str) -> str:
    folder, _, name = path.rpartition("/")
    words = _WORD.findall(name.partition(".")[0])
    return f"/{folder.rpartition('/')[2]}/{''.join(words)}/{''.join(word[0] for word in words)}/".lower()


@lru_cache(maxsize=1 << 16)
def _subject_key(subject: str) -> str:
    tags = [part for tag in _TAG.findall(subject) for part in "".join(tag).split("/")]
    return "/" + "/".join("".join(_WORD.findall(text)).lower() for text in [*tags, *subject.split()]) + "/"

"""Needs as `culprit prefetch --needs` takes them, so that a node can say exactly what it lacks."""

from collections.abc import Collection
from typing import get_args

from app.errors import InputError
from app.model.builds.needs import Needs
from app.model.builds.tools import TOOLS
from app.model.gpu.offload import ARCHITECTURE, Language
from app.model.spec import Runtime

_RUNTIMES = {f"{name}-runtime": name for name in get_args(Runtime)}
_LANGUAGES = {f"{name}-offload": name for name in get_args(Language)}
_POLLY = "polly"  # the one feature that decides which packages a release has


def to_words(needs: Needs) -> str:
    runtimes = (word for word, name in _RUNTIMES.items() if name in needs.runtimes)
    languages = (word for word, name in _LANGUAGES.items() if name in needs.offload)
    polly = {_POLLY} & {*needs.features}
    return ",".join(dict.fromkeys([*needs.tools, *polly, *runtimes, *languages, *needs.architectures]))


def from_words(words: Collection[str]) -> Needs:
    tools = {name.lower(): name for name in TOOLS}
    for word in words:
        if not (word in {*tools, *_RUNTIMES, *_LANGUAGES, _POLLY} or ARCHITECTURE.fullmatch(word)):
            others = ", ".join([_POLLY, *_RUNTIMES, *_LANGUAGES, "cuda-toolkit", "rocm-toolkit"])
            raise InputError(
                f"--needs does not know {word[:80]!r}; name LLVM's tools, a GPU such as sm_80, or {others}."
            )
    if not tools.keys() & words:
        raise InputError("--needs names no tool; add one, such as clang.")
    return Needs(
        tools=tuple(sorted(tools[word] for word in tools.keys() & words)),
        backends=(),
        assertions=True,
        optimize=True,
        offload=tuple(sorted(_LANGUAGES[word] for word in _LANGUAGES.keys() & words)),
        runtimes=tuple(sorted(_RUNTIMES[word] for word in _RUNTIMES.keys() & words)),
        architectures=tuple(sorted({*filter(ARCHITECTURE.fullmatch, words)})),
        features=("polly",) if _POLLY in words else (),
    )

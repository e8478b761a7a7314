"""Command lines as reporters write them, and as they must be to run anywhere. Nothing here runs one."""

import re
import shlex
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import PureWindowsPath

from app.intake.languages import family
from app.model.builds.tools import TOOLS
from app.model.shell import LAUNCHER, OPERATORS, split_words

# Vendors' drivers, and the upstream command that each one wraps.
WRAPPERS = {"hipcc": "clang++ -x hip", "amdclang": "clang", "amdclang++": "clang++", "amdflang": "flang"}
_UNBUILT = ("lldb", "llvm-bolt", "llvm-exegesis")
_PROGRAMS = sorted({*TOOLS, *WRAPPERS, *_UNBUILT} - {"not", "count"}, key=len, reverse=True)
PROGRAM = "|".join(map(re.escape, _PROGRAMS))
_DECORATED = re.compile(
    rf"(?:\w+(?:-\w+){{1,3}}?-(?=clang))??({PROGRAM})(?:-?(\d[\d.]*)|-?(?:tk|trunk|git|main|dev|tot)|-[0-9a-f]{{7,40}})?"
    r"(?:\.exe)?"
)
_WORD = re.compile(r"""&&|\|\||[;|]|(?:[^\s'";|]|'[^']*'|"[^"]*"|['"])+""")  # for telling commands from sentences
# People leave these unquoted, though bash takes their brackets for its own.
_PIPELINE = re.compile(r"""(?<!\S)(--?p(?:asses|ass-pipeline)?[= ])([\w,-]+[(<][^\s'"]*)""")
_REMARK = re.compile(r"(?<=[\w+]) \([^()]{1,80}\)$")
_TAKES_VALUE = re.compile(
    r"-o|-x|-[DUIL]|--?(?:target|triple|mtriple|march|mcpu|mattr|passes|p|arch|std|filetype)|-mllvm|-X\w+|\d?[<>]"
)
_PATH_FLAG = (
    r"-I|-L|-B|-F|-isystem|-iquote|-idirafter|-isysroot|-internal-(?:externc-)?isystem|-resource-dir|--sysroot"
    r"|--gcc-toolchain|--gcc-install-dir|--(?:cuda|rocm|hip|ld|rocm-device-lib|libomptarget-\w+-bc)-path"
    r"|-f(?:debug|coverage)-compilation-dir"
    r"|-fmodules-cache-path|-fcrash-diagnostics-dir|-fintrinsic-modules-path|-module-dir|-J"
)
_SEARCH_PATH = re.compile(rf"({_PATH_FLAG})=?(.*)")
_PRIVATE_PATH = re.compile(r"/|~|\.\.|\$|[A-Za-z]:[\\/]")
_SYSTEM_PATH = re.compile(r"/dev/|(?!.*(?:llvm|clang|gcc))/(?:usr/include|usr/lib|usr/local/cuda|opt/rocm)(?:/|$)")
_NOISE = re.compile(r"-v|-f(?:no-)?(?:color-diagnostics|diagnostics-color\S*|ansi-escape-codes)|-MM?D|-MP")
_HANDS_ON = re.compile(r"-mllvm|-X(?!clang)[\w=-]+")
_NOISE_WITH_VALUE = ("-MF", "-MT", "-MQ", "-dependency-file")
_PLACEHOLDER = re.compile(r"<(?:source|src|file(?:name)?|in(?:put)?|test|repro)\w*>(?:\.\w+)?|%s\b")
_PRODUCT = re.compile(r"[\w.+%-]+\.(?:o|obj|a|so|pch|pcm|out|exe|txt|profdata)")
_LONGEST_WORD = 1000
INPUT = "\N{OBJECT REPLACEMENT CHARACTER}"  # stands for the source until its name is known


@dataclass
class Invocation:
    """One pipeline, cleaned."""

    words: list[str] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    version: str | None = None
    """As in clang-17."""
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def starts_program(self) -> bool:
        return not self.tools and any(word.startswith("./") for word in _after_launchers(self.words)[:1])


def tool_named(word: str) -> tuple[str, str | None] | None:
    """The tool and its version: /usr/bin/clang++-17 is clang++ 17."""
    found = _DECORATED.fullmatch(_base_name(word[-300:].strip("'\"")).lstrip("%"))
    return (found[1], found[2]) if found else None


def is_tool_command(text: str, *, in_prose: bool) -> bool:
    """Tells `clang -O2 a.c` from `clang version 17` and from "clang -O2 crashes on this"."""
    words = _WORD.findall(text[:1000].lstrip("( "))
    if words[:1] in (["echo"], ["printf"], ["cat"]) and "|" in words:
        words = words[words.index("|") + 1 :]
    words = _after_launchers(words)
    if len(words) < 2 or not tool_named(words[0].replace("%clang_cc1", "clang")):
        return False
    if not (re.match(r"--?[A-Za-z#]|[<@/$]|%s", words[1]) or _is_file(words[1])):
        return False
    words = words[: next((index for index, word in enumerate(words) if word in OPERATORS), None)]
    english = (re.fullmatch(r"[A-Za-z]+[,.:]?", b) and not _TAKES_VALUE.fullmatch(a) for a, b in pairwise(words))
    return not (in_prose and any(english))


def invocations(line: str, *, quoted: bool = True) -> list[Invocation]:
    """The line's pipelines. A crash's "Program arguments" are not `quoted` for a shell."""
    if quoted:
        # Clang's own scripts put every word in double quotes.
        words = split_words(_PIPELINE.sub(r"\1'\2'", _PLACEHOLDER.sub(INPUT, _REMARK.sub("", line))))
        words = [shlex.quote(word[1:-1]) if re.fullmatch(r'"[^"\\$`]*"', word) else word for word in words]
    else:
        words = [INPUT if _PLACEHOLDER.fullmatch(word) else shlex.quote(word.strip('"')) for word in line.split()]
    pipelines: list[list[str]] = [[]]
    for word in words:
        if word in ("&&", "||", ";"):
            pipelines.append([])
        else:
            pipelines[-1].append(word)
    return [_clean(pipeline) for pipeline in pipelines if pipeline and max(map(len, pipeline)) <= _LONGEST_WORD]


def _clean(words: list[str]) -> Invocation:
    call, rest, at_start = Invocation(), words[::-1], True
    while rest:
        word = rest.pop()
        bare, before = word.strip("'\""), call.words[-1] if call.words else ""
        if word == "|" or (at_start and LAUNCHER.fullmatch(word)):
            at_start = True
            (call.dropped if re.fullmatch(r"time|ccache|\w*PATH=.*", word) else call.words).append(word)
        elif at_start:
            at_start = False
            _add_program(call, word)
        elif not call.tools:
            call.words.append(word)
            call.inputs += [word] if call.words[0] == "cat" and _is_file(word) else []
        elif _HANDS_ON.fullmatch(before) and bare.startswith("-"):
            call.words.append(word)
        elif bare in _NOISE_WITH_VALUE:
            call.dropped += [word, *[rest.pop() for _ in rest[-1:]]]
        elif search := _SEARCH_PATH.fullmatch(bare):
            given = [word] if search[2] or not rest else [word, rest.pop()]
            path = search[2] or given[-1].strip("'\"")
            # A toolkit comes from the node, and the device runtime from the revision under test.
            private = search[1].endswith("-path") or (_PRIVATE_PATH.match(path) and not _SYSTEM_PATH.match(path))
            (call.dropped if private else call.words).extend(given)
        elif _NOISE.fullmatch(bare):
            call.dropped.append(word)
        else:
            call.words.append(_argument(call, word, before))
    return call


def _add_program(call: Invocation, word: str) -> None:
    if tool := tool_named(word):
        call.tools.append(tool[0])
        call.version = call.version or tool[1]
        call.words += WRAPPERS.get(tool[0], tool[0]).split()
    else:
        is_own = word.startswith("./") or _base_name(word) in ("a.out", "a.exe")
        call.words.append(f"./{_base_name(word).replace('a.exe', 'a.out')}" if is_own else word)


def _argument(call: Invocation, word: str, before: str) -> str:
    bare = word.strip("'\"")
    if bare == INPUT:
        call.inputs.append(INPUT)
        return INPUT
    if _SYSTEM_PATH.match(bare) or (before == "-include" and bare.startswith(("hip/", "__clang"))):
        return word
    if joined := re.fullmatch(r"(-[\w-]+=|[<>])(\S+)", bare):
        is_path = joined[2] == INPUT or _is_file(joined[2]) or joined[2].startswith(("/", "~/"))
        return joined[1] + _argument(call, joined[2], joined[1].rstrip("=")) if is_path else word
    is_output = before in ("-o", ">")
    is_file = bare[:1] != "-" and (is_output or _is_file(bare) or bare.startswith(("/home/", "/tmp/", "/Users/", "~/")))
    if not is_file or before in ("-main-file-name", "-dumpdir"):
        return word
    name = _base_name(bare)
    (call.outputs if is_output else call.inputs).append(name)
    return shlex.quote(name)


def _after_launchers(words: list[str]) -> list[str]:
    return words[next((index for index, word in enumerate(words) if not LAUNCHER.fullmatch(word)), len(words)) :]


def _is_file(word: str) -> bool:
    return "*" not in word and bool(family(word) or _PRODUCT.fullmatch(_base_name(word)))


def _base_name(path: str) -> str:
    return PureWindowsPath(path).name or path  # takes both kinds of slash

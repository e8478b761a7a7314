"""Links LLVM's programs from their objects. A commit changes few objects, but shifts nearly all of a program."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from app.errors import MachineError
from app.model.value import Value
from workers.context import TaskContext
from workers.packages.host import Host, require_room
from workers.run.process import Bounds
from workers.run.sandbox import ROOT

_SECONDS = 1800
_ARCHIVING = re.compile(r"/llvm-ar D?qc (\S+\.a) +(?:--thin +)?([^&]*)")
_LINKING = re.compile(rf": && ({ROOT}/host/bin/clang\S* [^&;`]* -o (bin/[\w.+-]+) [^&;`]*) && .*")
_BOOKKEEPING = re.compile(r" -Xlinker --dependency-file=\S+")


class Links(Value):
    commands: dict[str, str] = {}
    """By the program's path."""
    archives: dict[str, tuple[str, ...]] = {}
    """Each with its objects."""

    def objects_of(self, programs: Collection[str]) -> set[str]:
        words = [word for program in programs for word in self.commands[program].split()]
        return {path for word in words for path in self.archives.get(word, [word]) if path.endswith(".o")}

    def script_for(self, program: str) -> str:
        """lld takes objects in the place of their archive, and needs each only once."""
        words, seen = [], set()
        for word in self.commands[program].split(" "):
            if word not in self.archives:
                words.append(word)
            elif word not in seen:
                words += ["-Wl,--start-lib", *self.archives[word], "-Wl,--end-lib"]
                seen.add(word)
        return " ".join(words)


class Linkable(NamedTuple):
    """What a build folder offers."""

    folder: Path
    links: Links

    def holds_objects_of(self, program: str) -> bool:
        """A build must not get the node's own files stored, by a link or a path."""
        top = self.folder.resolve()
        paths = (top / name for name in self.links.objects_of([program]))
        return all(path.is_relative_to(top) and path.is_file() and path.resolve() == path for path in paths)


def read_links(listing: str) -> Links:
    """From what `ninja -t commands` prints. Outside the sandbox a command names this node's paths, and is left out."""
    commands = {found[2]: _BOOKKEEPING.sub("", found[1]) for found in _LINKING.finditer(listing)}
    archives: Mapping[str, str] = dict(_ARCHIVING.findall(listing))
    return Links(commands=commands, archives={name: tuple(objects.split()) for name, objects in archives.items()})


def link(links: Links, program: str, folder: Path, host: Host, context: TaskContext) -> Path | None:
    """From the objects in `folder`/build."""
    sandbox, _ = host.sandbox(folder)
    (folder / "build/bin").mkdir(parents=True, exist_ok=True)
    (folder / "build/link.sh").write_text(links.script_for(program))  # too long for an argument
    inside = sandbox.mount(folder / "build", "build", writable=True)
    if not (code := sandbox.run(["bash", "link.sh"], inside, context.log, context, Bounds(_SECONDS)).code):
        return folder / "build" / program
    require_room(folder)
    host.require_sound()
    if code > 128:
        raise MachineError(f"The linker was killed while it linked {program}; check the memory.")
    return None

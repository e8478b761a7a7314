"""Real git histories with branches and merges. The one program is a script, made of all files in parts/."""

import subprocess

from examples.history import History
from tests.support.projects import BAD

CMAKE = """cmake_minimum_required(VERSION 3.20)
project(tool NONE)
file(GLOB parts CONFIGURE_DEPENDS parts/*)
add_custom_command(OUTPUT bin/tool DEPENDS ${parts} main.sh
  COMMAND cat ${parts} ${CMAKE_SOURCE_DIR}/main.sh > bin/tool
  COMMAND bash -n bin/tool
  COMMAND chmod +x bin/tool)
add_custom_target(everything ALL DEPENDS bin/tool)
"""
# It fails if BUG is set, or both HALF and PATCH are.
MAIN = f'if [ -n "$BUG" ] || [ -n "$HALF" -a -n "$PATCH" ]; then {BAD}; fi\n'


class Fork(History):
    """`main` is upstream, and `fork` starts with a patch of its own."""

    def __init__(self, folder):
        super().__init__(folder)
        parts = {"parts/0": "#!/bin/bash\n", "parts/shared": "SHARED=0\n"}
        self.start = self.commit("Start", {"CMakeLists.txt": CMAKE, "main.sh": MAIN, **parts})
        self.git("branch", "fork")
        self.patch = self.on("fork", patch="PATCH=1")

    def on(self, branch, message=None, **parts):
        """A commit. With no parts given, a harmless one."""
        self.git("checkout", "--quiet", branch)
        parts = parts or {f"harmless{len(self.commits)}": f"# {len(self.commits)}"}
        files = {f"parts/{name}": f"{text}\n" for name, text in parts.items()}
        return self.commit(message or f"Change {', '.join(parts)}", files)

    def harmless(self, branch, count):
        return [self.on(branch) for _ in range(count)]

    def merge(self, source="main", into="fork", **parts):
        """The parts are what its author wrote: resolutions, or other changes."""
        self.git("checkout", "--quiet", into)
        try:
            self.git("merge", "--quiet", "--no-ff", "--no-commit", *source.split())
        except subprocess.CalledProcessError:
            assert parts, "the merge conflicts"
        for name, text in parts.items():
            (self.folder / "parts" / name).write_text(f"{text}\n")
        return self.commit(f"Merge {source}")

"""Which of the tree's files each compile read, from Ninja's own record."""

import posixpath
from functools import cache


def read_ninja_deps(listing: str, source: str, build: str) -> list[list[str]]:
    """One list for each object. `listing` is what `ninja -t deps` prints. The folders are as the build saw them."""

    @cache
    def absolute(path: str) -> str:
        return posixpath.normpath(posixpath.join(build, path.strip()))

    inputs = {}
    for record in listing.split("\n\n"):
        heading, *paths = record.strip().split("\n")
        inputs[absolute(heading.rpartition(": #deps")[0])] = [*map(absolute, paths)]
    reads = []
    for output in sorted(output for output in inputs if output.endswith(".o")):
        # A generated header stands for what TableGen made it from.
        files = {origin for path in inputs[output] for origin in inputs.get(path, (path,))}
        reads.append([path.removeprefix(f"{source}/") for path in files if path.startswith(f"{source}/")])
    return reads

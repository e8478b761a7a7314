"""What ccache runs on a miss: the command, watched."""

import os

from .caching import HOOKS, MARK, run
from .records import Record, read, write
from .traces import OPENED, read_lookups


def run_recorded(attempts: list[list[str]], depfile: str, own: str) -> int:
    """The first attempt that succeeds counts, with all that any of them looked at. Paths that start as `own` do not."""
    traces = f"{os.environ['TMPDIR']}/traces-{os.urandom(8).hex()}"
    for argv in attempts:
        if not (code := run(["/bin/sh", f"{HOOKS}/watch.sh", traces, *argv], {})):
            break
    if not code and depfile and os.path.exists(traces):
        _add_record(depfile, read_lookups(traces, os.getcwd()), os.path.abspath(own), program=attempts[-1][0])
    run(["rm", "-rf", traces], {})
    return code


def _add_record(depfile: str, lookups: set[tuple[str, str]], own: str, program: str) -> None:
    tops = (os.environ["CULPRIT_SOURCE"], os.environ["CULPRIT_BUILD"])
    looked_at = {path for _, path in lookups if path.startswith(tops) and not path.startswith(own)}
    files = {path for path in looked_at if os.path.isfile(path)}
    missing = [path for path in looked_at - files if (OPENED, path) in lookups or not os.path.exists(path)]
    # ccache must also know the files that the command itself does not list, such as those of `.incbin`.
    listed = os.fsdecode(read(depfile))
    unlisted = " ".join(map(escaped, sorted(files - {program, *listed.split()})))
    dependencies = os.fsencode(f"{listed.rstrip()} {unlisted}\n")
    write(depfile, dependencies + MARK + Record([], sorted(files), sorted(missing), []).pack().hex().encode())


def escaped(path: str) -> str:
    return path.replace(" ", "\\ ").replace("#", "\\#").replace("$", "$$")

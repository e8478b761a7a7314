"""What a reproducer finds besides its toolchain: lit, CTest, the system's programs, and what the site mounts."""

from importlib.util import find_spec
from pathlib import Path

from app.errors import MachineError
from app.model.reproducer import LIT
from workers.packages.host import Host, write_scripts
from workers.run.sandbox import SEARCH_PATHS, SYSTEM_PATH, Sandbox

# A tree's tests are run by that tree's own lit.
_LIT = """#!/bin/sh
test -f llvm/utils/lit/lit.py && exec {python} llvm/utils/lit/lit.py "$@"
exec {python} -c 'import sys; sys.path.insert(0, "{packages}"); from lit.main import main; main()' "$@"
"""


def attach(sandbox: Sandbox, scratch: Path, host: Host, tools: str) -> None:
    """After the toolchain, whose folders stay first on each search path. `tools` holds the node's own."""
    lit = find_spec("lit")
    assert lit and lit.origin
    packages = Path(sandbox.mount(Path(lit.origin).parent, "python/lit")).parent
    scripts = {f"first/{name}": _LIT.format(python=f"{tools}/bin/python3", packages=packages) for name in LIT}
    write_scripts(scratch / "runners", scripts | {"last/ctest": f'#!/bin/sh\nexec {tools}/bin/ctest "$@"\n'})
    runners = sandbox.mount(scratch / "runners", "runners")
    sandbox.env["PATH"] = f"{runners}/first:{sandbox.env['PATH']}"

    for folder in host.site.mounts:
        if not folder.exists():
            raise MachineError(f"{folder} is not on this node; mount it, or correct 'sandbox.mounts'.")
        sandbox.mount(folder)
    for name, value in host.site.env.items():
        if name in SEARCH_PATHS:
            sandbox.extend(name, value)
        else:
            sandbox.env.setdefault(name, value)
    sandbox.extend("PATH", ":".join([*SYSTEM_PATH, f"{tools}/fallbacks", f"{runners}/last"]))

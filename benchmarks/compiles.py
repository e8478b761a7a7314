"""What one of LLVM's files costs to compile, with the baseline's flags and with Culprit's, watched or not.

Give it a workspace in which Culprit has built llc, as `make demo-llvm` leaves one under CULPRIT_HOME/workspaces.
"""

import argparse
import json
import random
import re
from pathlib import Path
from statistics import mean

from app.settings import load_settings
from workers.building.commands import BUILD_MOUNT, HOOKS, TUNING
from workers.building.recipes import ENVIRONMENT, PCH_FOLDER
from workers.context import TaskContext
from workers.packages.host import Host
from workers.run.process import Bounds


def commands(ours: str, launcher: str) -> dict[str, str]:
    ours = re.sub(r" -o \S+", " -MD -MF /tmp/unit.d -o /tmp/unit.o", ours)
    plain = re.sub(r" -Winvalid-pch| -fpch-codegen| -Xclang -include(-pch)? -Xclang \S+", "", ours)
    ccache = "env -u CCACHE_NODIRECT CCACHE_DEPEND=1 ccache"
    return {
        "baseline": f"{ccache} {re.sub(' -O[012]', ' -O3', plain)}",
        "unwatched": f"{ccache} {ours}",
        "culprit": f"CCACHE_NAMESPACE=watched {launcher} {ours}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--files", type=int, default=96)
    parser.add_argument("--sides", nargs="+", default=["baseline", "unwatched", "culprit"])
    options = parser.parse_args()
    build = options.workspace / "build"
    compiled = {line.split("\t")[3] for line in (build / ".ninja_log").read_text().splitlines()[1:]}
    units = [
        unit
        for unit in json.loads((build / "compile_commands.json").read_text())
        if re.search(r"/src/.*\.cpp$", unit["file"]) and re.search(r" -o (\S+)", unit["command"])[1] in compiled
    ]
    host, seconds = Host.prepare(load_settings(), print), {}
    with host.scratch() as folder:
        sandbox, tools = host.sandbox(folder)
        sandbox.env |= ENVIRONMENT | TUNING | {"PATH": f"{sandbox.env['PATH']}:{tools}/bin"}  # for both sides
        sandbox.env |= {"CULPRIT_SOURCE": "/culprit/src", "CULPRIT_BUILD": f"/culprit/{BUILD_MOUNT}"}
        launcher = f"sh {sandbox.mount(HOOKS, 'hooks')}/run.sh compiles"
        for source, name in ((options.workspace / "src", "src"), (build, BUILD_MOUNT), (PCH_FOLDER, "pch")):
            sandbox.mount(source, name)
        for unit in random.Random(1).sample(sorted(units, key=lambda unit: unit["file"]), options.files):
            kind = ", TableGen" if re.search(" -O[12] ", unit["command"]) else ""  # which Culprit optimises too
            for who, command in commands(unit["command"], launcher).items():
                if who not in options.sides:
                    continue
                for case in ("miss", "hit"):
                    ended = sandbox.run(["bash", "-c", command], unit["directory"], print, TaskContext(), Bounds(3600))
                    if ended.code:
                        raise SystemExit(f"{unit['file']} did not compile; give a workspace whose last build worked.")
                    seconds.setdefault(f"{who} {case}{kind}", []).append(ended.cpu_seconds)
                    print(f"{ended.cpu_seconds:6.2f}", end=" ")
            print(Path(unit["file"]).name, flush=True)
    print(f"Mean CPU seconds for {options.files} of {len(units)} files, ccache included:")
    print(json.dumps({name: round(mean(column), 3) for name, column in seconds.items()}))


if __name__ == "__main__":
    main()

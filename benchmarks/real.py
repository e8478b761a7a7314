"""Culprit beside `git bisect run` on LLVM 15's real source, with a made-up history, building FileCheck.

Both sides build the bad end and take the good end on trust. Each figure is the CPU of all of a side's processes.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import time
from pathlib import Path

import psutil

from app.model.result import JobResult
from app.settings import load_settings
from examples.debian_source import SUITES
from examples.history import History
from workers.context import TaskContext
from workers.holding import remove_tree
from workers.packages.debian import Debian
from workers.packages.host import Host
from workers.run.process import Bounds

LENGTH = 100
PARTS = ("baseline", "cold", "suspect", "covered")
CHECKER = "llvm/lib/FileCheck/FileCheck.cpp"
# As in LLVM's own history: 3% of commits touch a much-used header, and half touch nothing that the tool is built from.
HEADERS = [f"llvm/include/llvm/{name}.h" for name in ("ADT/StringRef", "Support/FileSystem", "Support/Path")]
INPUT = "CHECK: one\nCHECK-NEXT: two\n"
COMMAND = "printf 'one \\ntwo\\n' | FileCheck input.txt"

BASELINE = f"""set -e
cat > step.sh <<'END'
ninja -C ../build FileCheck >../ninja.log || exit 125
echo "built $(git rev-parse HEAD)"
cd .. && PATH=$PWD/build/bin:$PATH && {COMMAND} 2>/dev/null || exit 1
END
git clone -q --shared "$1" tree
cd tree
cmake -GNinja -Sllvm -B../build -DCMAKE_BUILD_TYPE=Release -DLLVM_ENABLE_ASSERTIONS=ON -DLLVM_TARGETS_TO_BUILD=X86 \\
  -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_{{C,CXX}}_COMPILER_LAUNCHER=ccache \\
  -DLLVM_USE_LINKER=lld -DLLVM_APPEND_VC_REV=OFF -DLLVM_INCLUDE_{{TESTS,BENCHMARKS,EXAMPLES,DOCS}}=OFF \\
  -DLLVM_ENABLE_{{WARNINGS,PLUGINS,BINDINGS,ZLIB,ZSTD,LIBXML2,TERMINFO,LIBEDIT}}=OFF \\
  -DCMAKE_EXE_LINKER_FLAGS='-static-libstdc++ -static-libgcc' >../cmake.log
bash ../step.sh && exit 1
git bisect start origin/main start
git bisect run bash ../step.sh
"""


def generate(folder: Path) -> None:
    remove_tree(folder)
    Debian(load_settings().cache, SUITES[15], TaskContext()).source("llvm-toolchain-15", folder, ["llvm", "cmake"])
    remove_tree(folder / "llvm/test")
    history, luck = History(folder), random.Random(15)
    history.git("tag", "start", history.commit("Import LLVM 15"))

    def files(pattern: str) -> list[str]:
        return history.git("ls-files", f":(glob)llvm/{pattern}").split()

    paths = [*HEADERS, *[CHECKER] * 5, *luck.choices(files("lib/Support/*.cpp"), k=42)]
    paths += luck.choices(files("lib/Analysis/*.cpp"), k=LENGTH - len(paths))
    luck.shuffle(paths)
    faulty = luck.choice([number for number, path in enumerate(paths, 1) if path == CHECKER])
    for number, path in enumerate(paths, 1):
        text = (folder / path).read_text()
        if number == faulty:
            check = 'assert(Buffer.size() == 1 && "nothing but a line break is skipped");'
            text = text.replace("  if (NumNewLines != 1) {", f"  {check}\n  if (NumNewLines != 1) {{")
        else:
            body = ";" if path in HEADERS else f" {{ return X * {number}; }}"
            text += f"\nunsigned demoHelper{number}(unsigned X){body}\n"
        history.commit(f"Change {number}", {path: text})
    history.git("tag", "planted", history.commits[faulty])


def baseline(folder: Path, repo: Path) -> dict:
    """In the same sandbox as Culprit's builds, and so with the same compiler and allocator."""
    sandbox, tools = Host.prepare(load_settings(), print).sandbox(folder)
    sandbox.env |= {"PATH": f"{tools}/bin:{sandbox.env['PATH']}", "CCACHE_DEPEND": "1"}
    sandbox.env["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1"
    argv, output, clock = ["bash", "-c", BASELINE, "baseline", sandbox.mount(repo)], [], Clock()
    if sandbox.run(argv, sandbox.mount(folder, writable=True), output.append, TaskContext(), Bounds(24 * 3600)).code:
        raise SystemExit(f"The baseline failed:\n{''.join(output)}")
    commit = History(folder / "tree").git("rev-parse", "refs/bisect/bad")
    return {"commit": commit, "builds": "".join(output).count("built "), **clock.read()}


class Clock:
    """Of the child processes that have ended since it was made."""

    def __init__(self) -> None:
        self._cpu, self._wall = sum(os.times()[2:4]), time.monotonic()

    def read(self) -> dict[str, float]:
        return {"cpu_seconds": sum(os.times()[2:4]) - self._cpu, "seconds": time.monotonic() - self._wall}


def start_culprit(home: Path, *arguments: str, **streams: int) -> subprocess.Popen:
    env = os.environ | {"CULPRIT_HOME": str(home)}
    return subprocess.Popen([sys.executable, "-m", "culprit", *arguments], cwd=home, env=env, text=True, **streams)


def cover(home: Path) -> dict:
    """Has a worker keep every commit. The first build's bytes and CPU are left out."""
    with (home / "culprit.toml").open("a") as config:
        config.write('[[builds.ahead]]\ncommand = "FileCheck"\nevery = 1\n')
    marks, builds = [], 0
    with start_culprit(home, "worker", stderr=subprocess.PIPE) as worker:
        for line in worker.stderr:
            builds += (is_build := bool(re.search(r"Job \w+: Build ", line)))
            is_over = bool(re.search("commits ahead|is failed", line))
            if (is_build and builds == 2) or is_over:
                stored = sum(path.stat().st_size for path in (home / "builds").rglob("*") if path.is_file())
                marks.append((stored / 1024, sum(psutil.Process(worker.pid).cpu_times()[:4])))
            if is_over:
                worker.terminate()
                break
    (first_kib, first_cpu), (kib, cpu) = marks
    return {"first_kib": first_kib, "kib_each": (kib - first_kib) / LENGTH, "cpu_each": (cpu - first_cpu) / LENGTH}


def culprit(home: Path, repo: Path, part: str) -> dict:
    (home / "culprit.toml").write_text(f'[projects.llvm]\nrepo = "{repo}"\nrelease_channel = ""\n')
    upkeep = cover(home) if part == "covered" else {}
    remove_tree(home / "unpacked")  # as on a node that did not build them
    job = ["--good=start", "--bad=main", "--file=input.txt", f"--command={COMMAND}", "--set=explain=false", "--json"]
    if part == "suspect":
        job.append("--stop-after=suspect")
    clock = Clock()
    with start_culprit(home, "run", *job, stdout=subprocess.PIPE) as run:
        result = JobResult.model_validate_json(run.stdout.read())
    named = result.conclusion.candidates[0]
    return {"commit": named, "builds": sum(step.kind == "build" for step in result.steps), **clock.read(), **upkeep}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the builds; parts that it already holds are not run again")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    folder = options.folder.absolute()
    if not ((repo := folder / "repo") / ".git/refs/tags/planted").exists():
        generate(repo)
    planted = History(repo).git("rev-parse", "planted")
    for part in options.parts:
        if not (saved := folder / f"{part}.json").exists():
            remove_tree(place := folder / part)
            place.mkdir()
            (place / "input.txt").write_text(INPUT)
            saved.write_text(json.dumps(baseline(place, repo) if part == "baseline" else culprit(place, repo, part)))
        result = json.loads(saved.read_text())
        if (named := result.pop("commit")) != planted:
            raise SystemExit(f"{part} named {named}, but the fault was planted in {planted}.")
        print(f"{part}:", ", ".join(f"{name} {round(value, 1)}" for name, value in result.items()), flush=True)


if __name__ == "__main__":
    main()

"""Keeps a made-up history of LLVM 23 built: `python -m benchmarks.upkeep DIR`. It takes over an hour of CPU.

It gives the CPU that each kind of commit costs, times a job in that stretch, and holds the last `opt` against one
that CMake and Ninja make from nothing. Each figure of CPU is that of all of the worker's processes.
"""

import argparse
import json
import random
import re
import subprocess
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from statistics import mean

import psutil

from app.model.builds.needs import Needs
from app.model.result import JobResult
from app.settings import load_settings
from benchmarks.real import Clock, start_culprit
from examples.debian_source import imported
from examples.history import History
from workers.building.recipes import ENVIRONMENT, PCH_FOLDER, LLVMRecipe, Places
from workers.building.tree import TreeOnDisk
from workers.context import TaskContext
from workers.holding import remove_tree
from workers.packages.host import Host
from workers.run.process import Bounds
from workers.run.sandbox import SYSTEM_PATH

PARTS = ("upkeep", "covered", "clean")
NEEDS = Needs(tools=("opt",), backends=("NVPTX",), assertions=True, optimize=False)
UTILS, DIVISION = "llvm/lib/Transforms/Utils", "llvm/lib/Transforms/InstCombine/InstCombineMulDivRem.cpp"
INPUT = 'target triple = "nvptx64"\ndefine i24 @f(i24 %x, i24 %y) {\n  %q = udiv i24 %x, %y\n  ret i24 %q\n}\n'
HIDING = """#include_next <llvm/Transforms/Scalar/{}.h>
#ifndef DEMO_HIDING
#define DEMO_HIDING
[[gnu::used, gnu::retain]] static const char DemoHiding[] = "a header that hides another";
#endif
"""
# As in LLVM's own history, about half touch nothing that `opt` is built from, and one in eight touches CMake.
KINDS = ["nothing that is read"] * 18 + ["one source"] * 13 + ["the fault", "a header", "a table", "CMake's input"]
IN_ORDER = ["add a source", "add a hiding header", "remove the header", "remove the source"]


def generate(folder: Path) -> None:
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", imported(23).folder, folder], check=True)
    history, luck = History(folder), random.Random(23)
    history.git("checkout", "--quiet", "-B", "whole", "start")
    history.git("remote", "remove", "origin")
    kinds, in_order = luck.sample([*KINDS, *[None] * len(IN_ORDER)], len(KINDS) + len(IN_ORDER)), iter(IN_ORDER)
    for number, kind in enumerate((kind or next(in_order) for kind in kinds), 1):
        history.commit(kind, change(history, kind, number, luck))
        if kind == "the fault":
            history.git("tag", "--force", "planted")


def change(history: History, kind: str, number: int, luck: random.Random) -> dict[str, str]:
    def read(name: str) -> str:
        return (history.folder / name).read_text()

    def any_of(*patterns: str) -> str:
        return luck.choice(history.git("ls-files", *(f":(glob){pattern}" for pattern in patterns)).split())

    function, listing = (
        f"\nunsigned demoHelper{number}(unsigned X) {{ return X * {number}; }}\n",
        f"{UTILS}/CMakeLists.txt",
    )
    hiding, test = "llvm/lib/Transforms/Scalar/llvm/Transforms/Scalar/DCE.h", {f"llvm/test/Demo/{number}.ll": INPUT}
    match kind:
        case "nothing that is read":
            name = any_of(
                "clang/lib/Sema/*.cpp", "mlir/lib/IR/*.cpp", "llvm/lib/Target/X86/*.cpp", "lldb/source/API/*.cpp"
            )
            return test | {name: read(name) + function}
        case "one source":
            name = any_of(*(f"llvm/lib/{part}/*.cpp" for part in ("Analysis", "CodeGen", "Transforms/Scalar")))
            return test | {name: read(name) + function}
        case "the fault":
            start, check = (
                "visitUDiv(BinaryOperator &I) {\n",
                '  assert(!I.getType()->isIntegerTy(24) && "odd width");\n',
            )
            return {DIVISION: read(DIVISION).replace(start, start + check)}
        case "a header":
            name = "llvm/include/llvm/Transforms/Utils/LoopUtils.h"
            return {name: read(name).replace("namespace llvm {\n", "namespace llvm {\nunsigned demoHelper();\n", 1)}
        case "a table":
            name = "llvm/lib/Target/NVPTX/NVPTX.td"
            return {name: read(name) + 'def DemoFeature : SubtargetFeature<"demo", "PTXVersion", "32", "A demo">;\n'}
        case "CMake's input":
            name = "llvm/include/llvm/Transforms/IPO/InstrumentorRuntimeHelper.h"
            return {name: read(name) + "// A line that opt must hold.\n"}
        case "add a source":
            return {f"{UTILS}/Demo.cpp": function, listing: read(listing).replace("\n", "\n  Demo.cpp\n", 1)}
        case "add a hiding header":
            return {hiding: HIDING.format("DCE")}
        case "remove the header":  # another stays, so that the last build still differs by one
            history.git("rm", "--quiet", hiding)
            return {hiding.replace("DCE", "ADCE"): HIDING.format("ADCE")}
        case _:
            history.git("rm", "--quiet", f"{UTILS}/Demo.cpp")
            return {listing: read(listing).replace("  Demo.cpp\n", "")}


def keep_up(home: Path, repo: Path, trunk: str, commits: int) -> list[tuple[str, float, int]]:
    """Each commit that a worker builds ahead, with its CPU seconds and the bytes that the store gains."""
    settings = f'[projects.llvm]\nrepo = "{repo}"\nrelease_channel = ""\ntrunk = "{trunk}"\n[builds]\ncheck_share = 0\n'
    ahead = f'[[builds.ahead]]\ncommand = "opt -mtriple=nvptx64"\nevery = 1\ncommits = {commits}\n'
    (home / "culprit.toml").write_text(settings + ahead)
    marks = []
    with start_culprit(home, "worker", stderr=subprocess.PIPE) as worker:
        for line in worker.stderr:
            building, is_over = re.search(r"Job \w+: Build (\w+)", line), re.search("commits? ahead|is failed", line)
            if building or is_over:
                size = sum(path.stat().st_size for path in (home / "builds").rglob("*") if path.is_file())
                marks.append((building and building[1], sum(psutil.Process(worker.pid).cpu_times()[:4]), size))
            if is_over:
                worker.terminate()
                break
    return [(commit, then[1] - cpu, then[2] - size) for (commit, cpu, size), then in pairwise(marks)]


def upkeep(home: Path, repo: Path) -> dict:
    builds = keep_up(home, repo, "start", 2) + keep_up(home, repo, "whole", 100)
    by_kind = defaultdict(list)
    for commit, seconds, size in builds:
        by_kind[History(repo).git("show", "-s", "--format=%s", commit)].append((seconds, size))
    by_kind["all but the first"] = [(seconds, size) for _, seconds, size in builds[1:]]
    return {
        kind: f"{len(rows)} commits, {mean(s for s, _ in rows):.1f} CPU s, {mean(b for _, b in rows) / 1024:,.0f} KiB"
        for kind, rows in by_kind.items()
    }


def covered(home: Path, repo: Path) -> dict:
    (home / "input.ll").write_text(INPUT)
    job = ["--good=start", "--bad=whole", "--file=input.ll", "--command=opt -passes=instcombine -S input.ll", "--json"]
    results = {}
    for label, gone in (
        ("on a node that has nothing", ["unpacked", "objects"]),
        ("on one with the objects", ["unpacked"]),
    ):
        for name in gone:
            remove_tree(home / name)
        clock = Clock()
        with start_culprit(home, "run", *job, "--set=explain=false", stdout=subprocess.PIPE) as run:
            result = JobResult.model_validate_json(run.stdout.read())
        if result.conclusion.commit != History(repo).git("rev-parse", "planted"):
            raise SystemExit(f"That is not the planted commit: {result.conclusion.summary}")
        results[label] = f"{clock.read()['seconds']:.1f} s, {result.cost.builds} builds, {result.cost.runs} runs"
    return results


def clean(home: Path, repo: Path) -> dict:
    """With no ccache and none of Culprit's hooks."""
    remove_tree(folder := home.parent / "clean")
    (folder / "build").mkdir(parents=True)
    sandbox, tools = Host.prepare(load_settings(), print).sandbox(folder)
    sandbox.env |= ENVIRONMENT | {"PATH": ":".join([f"{tools}/bin", *SYSTEM_PATH])}
    sandbox.env["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1"
    build, pch = sandbox.mount(folder / "build", "build", writable=True), sandbox.mount(PCH_FOLDER, "pch")
    arguments = LLVMRecipe(NEEDS, TreeOnDisk(repo)).cmake_arguments(
        Places(sandbox.mount(repo, "src"), build, tools, pch, "")
    )
    script, output = ["sh", "-c", 'cmake "$@" && ninja -j"$(nproc)" opt', "sh", *arguments], []
    if (ended := sandbox.run(script, build, output.append, TaskContext(), Bounds(24 * 3600))).code:
        raise SystemExit("".join(output)[-3000:])
    (incremental,) = home.glob("workspaces/*/build/bin/opt")
    if subprocess.run(["cmp", incremental, folder / "build/bin/opt"], check=False).returncode:
        raise SystemExit("The workspace's opt is not the clean one.")
    return {"opt": f"{incremental.stat().st_size:,} equal bytes", "the clean build": f"{ended.cpu_seconds:.0f} CPU s"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the builds; parts that it already holds are not run again")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    folder = options.folder.absolute()
    (home := folder / "home").mkdir(parents=True, exist_ok=True)
    if not (repo := folder / "repo").exists():
        generate(repo)
    for part in options.parts:
        if not (saved := folder / f"{part}.json").exists():
            saved.write_text(json.dumps({"upkeep": upkeep, "covered": covered, "clean": clean}[part](home, repo)))
        for name, figures in json.loads(saved.read_text()).items():
            print(f"{part}, {name}: {figures}", flush=True)


if __name__ == "__main__":
    main()

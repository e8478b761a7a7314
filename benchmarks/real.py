"""Culprit beside `git bisect run` on LLVM 15's real source, with a made-up history, building FileCheck."""

import argparse
import json
import random
import subprocess
from pathlib import Path

from app.settings import load_settings
from examples import real_llvm
from examples.history import History
from workers.execution.process import Bounds
from workers.toolchains.host import Host
from workers.watch import Watch

LENGTH = 64
CHECKER = "llvm/lib/FileCheck/FileCheck.cpp"
# As in LLVM's own history: 3% of commits touch a much-used header, and half touch nothing that the tool is built from.
HEADERS = ["llvm/include/llvm/ADT/StringRef.h", "llvm/include/llvm/Support/FileSystem.h"]
INPUT = "CHECK: one\nCHECK-NEXT: two\n"
COMMAND = "printf 'one \\ntwo\\n' | FileCheck input.txt"

BASELINE = f"""set -e
cat > step.sh <<'END'
ninja -C ../build FileCheck >../ninja.log || exit 125
echo "built $(git rev-parse HEAD)"
cd .. && PATH=$PWD/build/bin:$PATH && {COMMAND} 2>/dev/null || exit 1
END
cd tree
cmake -GNinja -Sllvm -B../build -DCMAKE_BUILD_TYPE=Release -DLLVM_ENABLE_ASSERTIONS=ON -DLLVM_TARGETS_TO_BUILD=X86 \\
  -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_{{C,CXX}}_COMPILER_LAUNCHER=ccache \\
  -DLLVM_USE_LINKER=lld -DLLVM_APPEND_VC_REV=OFF -DLLVM_INCLUDE_{{TESTS,BENCHMARKS,EXAMPLES,DOCS}}=OFF \\
  -DLLVM_ENABLE_{{ZLIB,ZSTD,LIBXML2,TERMINFO,LIBEDIT}}=OFF \\
  -DCMAKE_EXE_LINKER_FLAGS='-static-libstdc++ -static-libgcc' >../cmake.log
bash ../step.sh && exit 1
git checkout -q start
bash ../step.sh
git bisect start origin/main start
git bisect run bash ../step.sh
"""


def generate(source: Path, folder: Path) -> None:
    subprocess.run(["git", "clone", "-q", "--shared", "--no-checkout", source, folder], check=True)
    history, luck = History(folder), random.Random(15)
    history.git("reset", "--quiet", "--mixed", "start")
    history.git("remote", "remove", "origin")

    def files(pattern: str) -> list[str]:
        return history.git("ls-files", f":(glob)llvm/{pattern}").split()

    sources = files("lib/Support/*.cpp")
    paths = [*HEADERS, *luck.choices(sources, k=27), *[CHECKER] * 3, *luck.choices(files("lib/Analysis/*.cpp"), k=32)]
    luck.shuffle(paths)
    faulty = luck.choice([number for number, path in enumerate(paths) if path == CHECKER])
    for number, path in enumerate(paths):
        text = history.git("show", f"HEAD:{path}")
        if number == faulty:
            check = 'assert(Buffer.size() == 1 && "nothing but a line break is skipped");'
            text = text.replace("  if (NumNewLines != 1) {", f"  {check}\n  if (NumNewLines != 1) {{") + "\n"
        else:
            body = ";" if path in HEADERS else f" {{ return X * {number}; }}"
            text += f"\nunsigned demoHelper{number}(unsigned X){body}\n"
        history.commit(f"Change {number + 1}", {path: text})
    history.git("tag", "--force", "planted", history.commits[faulty])


def baseline(folder: Path, repo: Path, source: Path) -> dict:
    """In the same sandbox as Culprit's builds, and so with the same compiler."""
    folder.mkdir()
    subprocess.run(["git", "clone", "-q", "--shared", repo, folder / "tree"], check=True)
    (folder / "input.txt").write_text(INPUT)
    sandbox, tools = Host.prepare(load_settings(), print).sandbox(folder)
    sandbox.env["PATH"] = f"{tools}/bin:{sandbox.env['PATH']}"
    for shared in (repo, source):
        sandbox.mount(shared)
    output: list[str] = []
    ended = sandbox.run(
        ["bash", "-c", BASELINE], sandbox.mount(folder, writable=True), output.append, Watch(), Bounds(24 * 3600)
    )
    if ended.code:
        raise SystemExit(f"The baseline failed:\n{''.join(output)}")
    commit = History(folder / "tree").git("rev-parse", "refs/bisect/bad")
    return {"commit": commit, "builds": "".join(output).count("built "), "cpu_seconds": ended.cpu_seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the builds; parts that it already holds are not run again")
    folder = parser.parse_args().folder.absolute()
    source, repo = real_llvm.prepare(), folder / "repo"
    if not repo.exists():
        generate(source, repo)
    (folder / "baseline.json").write_text(json.dumps(baseline(folder / "baseline", repo, source)))


if __name__ == "__main__":
    main()

"""Bisects a generated C++ project: a constant folder, one of whose commits adds a faulty shortcut."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from examples.history import History

CMAKE = """cmake_minimum_required(VERSION 3.20)
project(fold CXX)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
add_executable(fold main.cpp fold.cpp names.cpp)
"""
HEADER = "long fold(char op, long a, long b);\nconst char *name(long value);\n"
MAIN = """#include <cstdio>
#include "fold.h"
int main(int, char **argv) {
  std::FILE *input = std::fopen(argv[1], "r");
  long a, b;
  char op;
  while (std::fscanf(input, "%ld %c %ld", &a, &op, &b) == 3)
    std::printf("%ld %s\\n", fold(op, a, b), name(fold(op, a, b)));
}
"""
FOLD = """#include <cassert>
#include "fold.h"
long fold(char op, long a, long b) {
  long result = op == '+' ? a + b : op == '*' ? a * b : a / b;
%s  assert((op != '/' || result * b + a %% b == a) && "quotient is off");
  return result;
}
"""
NAMES = '#include "fold.h"\nconst char *name(long value) {\n%s  return "";\n}\n'
LENGTH, FAULTY = 64, 41


def generate(folder: Path) -> History:
    history, shortcuts, names = History(folder), "", ""
    sources = {
        "CMakeLists.txt": CMAKE,
        "fold.h": HEADER,
        "main.cpp": MAIN,
        "fold.cpp": FOLD % "",
        "names.cpp": NAMES % "",
    }
    history.git("tag", "v1", history.commit("Fold sums, products and quotients", sources))
    for number in range(1, LENGTH + 1):
        if number == FAULTY:  # a shift rounds down, where division rounds towards zero
            shortcuts += "  if (op == '/' && b == 2) result = a >> 1;\n"
            history.commit("Turn division by two into a shift", {"fold.cpp": FOLD % shortcuts})
        elif number % 3 == 0:
            shortcuts += f"  if (op == '*' && b == {1 << number // 3}) result = a << {number // 3};\n"
            history.commit(f"Turn multiplication by {1 << number // 3} into a shift", {"fold.cpp": FOLD % shortcuts})
        elif number % 3 == 1:
            names += f'  if (value == {number * number}) return "(the square of {number})";\n'
            history.commit(f"Name the square of {number}", {"names.cpp": NAMES % names})
        else:
            history.commit(f"Add a sample with {number}", {f"samples/{number}.txt": f"{number} + {number}\n"})
    return history


def main() -> None:
    culprit = Path(sys.executable).with_name("culprit")
    with tempfile.TemporaryDirectory(prefix="culprit-demo-") as folder:
        print(
            f"This is a miniature, not LLVM: a generated C++ constant folder, {LENGTH} commits, one of them faulty.\n"
        )
        history = generate(Path(folder, "fold"))
        Path(folder, "input.txt").write_text("6 * 4\n-7 / 2\n")
        job = ["--repo", "fold", "--good", "v1", "--bad", "main", "-f", "input.txt", "--command", "fold input.txt"]
        print("$ culprit run", shlex.join(job), flush=True)
        done = subprocess.run([culprit, "run", *job], cwd=folder, stdout=subprocess.PIPE, text=True, check=False)
    print(f"\n{done.stdout}")
    if done.returncode:
        sys.exit(done.returncode)
    if history.commits[FAULTY] not in done.stdout:
        sys.exit(f"That is wrong: the fault was planted in {history.commits[FAULTY]}.")
    print("That is the commit in which the fault was planted. For real LLVM, type:\n")
    print(f"  {os.path.relpath(culprit)} run --good 17 --bad 18 -f crash.ll --command 'llc crash.ll'")


if __name__ == "__main__":
    main()

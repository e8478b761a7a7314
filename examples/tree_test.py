"""Bisects a made-up history on LLVM 19's real source, by one of the tree's own lit tests."""

import random
import sys
from pathlib import Path

from app.errors import CulpritError
from examples.debian_source import append, bisect, with_planted_fault
from examples.history import History

LENGTH, FAULTY = 32, 21
TEST = "llvm/test/Assembler/flags.ll"
SOURCES = ["llvm/lib/Bitcode/Reader", "llvm/lib/Bitcode/Writer", "llvm/lib/AsmParser", "llvm/lib/IR"]


def plant_fault(history: History) -> None:
    """Makes the bitcode writer drop the flag nneg."""
    name = "llvm/lib/Bitcode/Writer/BitcodeWriter.cpp"
    faulty = (history.folder / name).read_text().replace("|= 1 << bitc::PNNI_NON_NEG", "|= bitc::PNNI_NON_NEG")
    history.commit("Simplify the flags in BitcodeWriter.cpp", {name: faulty})


def generate(history: History) -> str:
    choose = random.Random(19).choice
    for number in range(1, LENGTH + 1):
        if number == FAULTY:
            plant_fault(history)
        elif number % 4:
            source = choose(sorted((history.folder / choose(SOURCES)).glob("*.cpp"))).relative_to(history.folder)
            append(history, str(source), f"unsigned demoHelper{number}() {{ return {number}; }}", "Add a helper to")
        else:
            append(history, TEST, f"; CHECK: @demo{number}\ndeclare void @demo{number}()", "Extend")
    return history.commits[FAULTY]


def main() -> None:
    print(f"The source is real, but the history is made up: {LENGTH} commits on LLVM 19, one with a planted fault.")
    bisect(with_planted_fault(19, generate), Path(__file__).with_name("tree_test.toml"))


if __name__ == "__main__":
    try:
        main()
    except CulpritError as error:
        sys.exit(f"error: {error}")

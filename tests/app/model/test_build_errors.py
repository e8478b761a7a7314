import pytest

from app.model.builds.errors import BuildError

COMPILE = """FAILED: lib/Support/Signals.cpp.o
ccache clang++ -Werror=date-time -c /culprit/src/llvm/lib/Support/Signals.cpp
In file included from /culprit/src/llvm/lib/Support/Signals.cpp:14:
/culprit/src/llvm/include/llvm/Support/Signals.h:119:24: {}
1 error generated.
ninja: build stopped: subcommand failed.
"""
HEADER = "llvm/include/llvm/Support/Signals.h:119:24: "


@pytest.mark.parametrize(
    ("log", "line", "in_source"),
    [
        (COMPILE.format("error: unknown type name 'uintptr_t'"), f"{HEADER}error: unknown type name 'uintptr_t'", True),
        (
            COMPILE.format("fatal error: 'vector' file not found"),
            f"{HEADER}fatal error: 'vector' file not found",
            False,
        ),
        (
            "FAILED: bin/llc\n: && clang++ a.o\nld.lld: error: undefined symbol: f()",
            "ld.lld: error: undefined symbol: f()",
            False,
        ),
        ("CMake Error at a.cmake:3 (message):\n  Too old.\n", "CMake Error at a.cmake:3 (message): Too old.", True),
        ("The build succeeded, but did not make libomp.", "The build succeeded, but did not make libomp.", False),
        ("", "it printed no error", False),
    ],
)
def test_the_first_error_is_read(log, line, in_source):
    error = BuildError.read(log)
    assert (error.line, error.is_in_source) == (line, in_source)

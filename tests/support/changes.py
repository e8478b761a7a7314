"""A miniature tree in LLVM's layout, with one switch for each way in which a change can reach a program.

`llc` prints one digit for each, and fails if any is not 0.
"""

import shutil
import subprocess

from examples.history import History
from workers.context import TaskContext
from workers.run.process import Bounds
from workers.run.sandbox import SYSTEM_PATH

CMAKE = r"""cmake_minimum_required(VERSION 3.20)
project(LLVM C)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(S ${CMAKE_SOURCE_DIR})
set(B ${CMAKE_BINARY_DIR})
include_directories(${B}/first ${S}/near ${S}/far ${B})
include(${S}/options.cmake)

file(READ ${S}/far/read.h READ)
execute_process(COMMAND stat -c %s ${S}/sized.txt OUTPUT_VARIABLE SIZE)
execute_process(COMMAND sh -c "cd data && cat piped.txt" WORKING_DIRECTORY ${S} OUTPUT_VARIABLE PIPED)
if(EXISTS ${S}/docs/marker)
  set(MARKER 1)
endif()
configure_file(config.h.in config.h)
file(COPY ${S}/../compiler-rt/copied.h DESTINATION ${B})
file(CREATE_LINK ${S}/data/hard.h ${B}/hard.h COPY_ON_ERROR)
file(MAKE_DIRECTORY ${B}/first)
file(CREATE_LINK ${S}/linked ${B}/first/linked SYMBOLIC)

add_executable(generator generator.c)
add_custom_command(OUTPUT generated.h COMMAND generator > generated.h)
add_custom_command(OUTPUT scripted.h COMMAND echo > scripted.h && cat ${S}/test/*.txt >> scripted.h)
add_custom_command(OUTPUT mode.h COMMAND test -x ${S}/script.sh && echo 1 > mode.h || echo 0 > mode.h)
add_custom_command(OUTPUT dated.h COMMAND cp ${S}/data/dated.h . && touch -d 2001-01-01 dated.h)
execute_process(COMMAND sh -c "cp ${S}/data/old.h ${B} && touch -d 2001-01-01 ${B}/old.h")
add_custom_target(byproducts COMMAND sh ${S}/script.sh)
add_executable(llvm-tblgen tblgen.c)
add_custom_command(OUTPUT Table.inc DEPENDS llvm-tblgen COMMAND llvm-tblgen ${S}/X86.td -o Table.inc)

file(GLOB plugins ${S}/plugins/*.c)
add_library(parts STATIC lib/hidden.c lib/bytes.c)
add_dependencies(parts byproducts)
add_executable(llc llc.c ${plugins} generated.h scripted.h mode.h dated.h Table.inc)
target_link_libraries(llc parts -Wl,${S}/symbols.ld)
"""
MAIN = r"""#include <stdio.h>
#include "config.h"
#include "copied.h"
#include "dated.h"
#include "hard.h"
#include "old.h"
#include "read.h"
#include <linked/inner.h>
int hidden(void), from_build(void), optional(void), pointed(void);
extern char bytes[], scripted_symbol[];
int plugin __attribute__((weak));
int main(void) {
  int digits[] = {READ, SIZE, PIPED, MARKER, COPIED, DATED, OLD, HARD, OPTION, INNER, plugin, hidden(),
    from_build(), optional(), pointed(), bytes[0] - '0', scripted_symbol - bytes, EDITED,
#include "generated.h"
,
#include "scripted.h"
,
#include "mode.h"
,
#include "Table.inc"
  };
  int sum = 0;
  for (unsigned i = 0; i < sizeof digits / sizeof *digits; i++) printf("%d", digits[i]), sum += digits[i];
  return sum > 0;
}
"""
HIDDEN = """#include "value.h"
#include <built.h>
#include "pointer.h"
int hidden(void) { return VALUE; }
int from_build(void) { return BUILT; }
int pointed(void) { return POINTED; }
#if __has_include("sub/optional.h")
int optional(void) { return 1; }
#else
int optional(void) { return 0; }
#endif
"""
# Like TableGen, it looks for an included file in several folders.
TABLEGEN = r"""#include <stdio.h>
#include <string.h>
int main(int count, char **words) {
  char name[999];
  FILE *included = 0;
  for (int i = 0; i < 2 && !included; i++) {
    sprintf(name, "%.*s/%s/Included.td", (int)(strrchr(words[1], '/') - words[1]), words[1], i ? "far" : "near");
    included = fopen(name, "r");
  }
  return fputc(fgetc(included), fopen(words[3], "w")) < 0;
}
"""
TREE = {
    "llvm/CMakeLists.txt": CMAKE,
    "llvm/options.cmake": "option(OPTION x OFF)\n",
    "llvm/config.h.in": "@READ@\n#define SIZE @SIZE@\n#define PIPED @PIPED@\n"
    "#cmakedefine01 MARKER\n#cmakedefine01 OPTION\n",
    "llvm/far/read.h": "#ifndef READ\n#define READ 0\n#endif\n",
    "llvm/sized.txt": "",
    "llvm/data/piped.txt": "0",
    "llvm/data/hard.h": "#define HARD 0\n",
    "llvm/data/dated.h": "#define DATED 0\n",
    "llvm/data/old.h": "#define OLD 0\n",
    "llvm/linked/other.h": "",
    "llvm/far/linked/inner.h": "#define INNER 0\n",
    "compiler-rt/copied.h": "#define COPIED 0\n",
    "llvm/generator.c": '#include <stdio.h>\nint main(void) { return puts("0") < 0; }\n',
    "llvm/test/a.txt": "0\n",
    "llvm/script.sh": "true\n",
    "llvm/tblgen.c": TABLEGEN,
    "llvm/X86.td": "",
    "llvm/far/Included.td": "0",
    "llvm/plugins/none.c": "",
    "llvm/lib/hidden.c": HIDDEN,
    "llvm/far/value.h": "#define VALUE 0\n",
    "llvm/far/built.h": "#define BUILT 0\n",
    "llvm/far/zero.h": "#define POINTED 0\n",
    "llvm/far/one.h": "#define POINTED 1\n",
    "llvm/far/pointer.h": ("link", "zero.h"),
    "llvm/lib/bytes.c": '__asm__(".data\\n.globl bytes\\nbytes: .incbin \\"bytes.bin\\"");\n',
    "llvm/far/bytes.bin": "0",
    "llvm/symbols.ld": "scripted_symbol = bytes;\n",
    "llvm/llc.c": f"#define EDITED 0\n{MAIN}",
}
_OPTION = TREE["llvm/options.cmake"]
CHANGES = {
    "an edited source": {"llvm/llc.c": f"#define EDITED 1\n{MAIN}"},
    "a header that CMake reads too": {"llvm/far/read.h": TREE["llvm/far/read.h"].replace("0", "1")},
    "a file that CMake's child measures": {"llvm/sized.txt": "x"},
    "a file that CMake's child reads": {"llvm/data/piped.txt": "1"},
    "a file that CMake looks for": {"llvm/docs/marker": ""},
    "a header of another project that CMake copies": {"compiler-rt/copied.h": "#define COPIED 1\n"},
    "a header that CMake links to": {"llvm/data/hard.h": "#define HARD 1\n"},
    "a header that CMake gives an old date": {"llvm/data/old.h": "#define OLD 1\n"},
    "a header that a rule gives an old date": {"llvm/data/dated.h": "#define DATED 1\n"},
    "an option's default": {"llvm/options.cmake": _OPTION.replace("OFF", "ON")},
    "a header that CMake writes, and that hides one": {
        "llvm/options.cmake": _OPTION + 'file(WRITE ${B}/first/built.h "#define BUILT 1")\n'
    },
    "a source that a pattern picks up": {"llvm/plugins/new.c": "int plugin = 1;\n"},
    "a header beside the source that hides one": {"llvm/lib/value.h": "#define VALUE 1\n"},
    "a header earlier on the path": {"llvm/near/value.h": "#define VALUE 1\n"},
    "a header behind a link in the build folder": {"llvm/linked/inner.h": "#define INNER 1\n"},
    "a header that is only asked for": {"llvm/near/sub/optional.h": ""},
    "a link that leads elsewhere": {"llvm/far/pointer.h": ("link", "one.h")},
    "bytes that the assembler includes": {"llvm/far/bytes.bin": "1"},
    "a linker script": {"llvm/symbols.ld": "scripted_symbol = bytes + 1;\n"},
    "a generator that no rule depends on": {"llvm/generator.c": TREE["llvm/generator.c"].replace('"0"', '"1"')},
    "an undeclared input of a rule": {"llvm/test/b.txt": "+ 1\n"},
    "an undeclared output that hides a header": {"llvm/script.sh": 'echo "#define BUILT 1" > first/built.h\n'},
    "a file's mode": {"llvm/script.sh": ("program", "true\n")},
    "an included table": {"llvm/far/Included.td": "1"},
    "a table that hides one": {"llvm/near/Included.td": "1"},
}


class ChangingHistory(History):
    def commit_with(self, changes):
        """The tree with just these changes."""
        for top in ("llvm", "compiler-rt"):
            shutil.rmtree(self.folder / top, ignore_errors=True)
        files = dict(TREE)
        for name in changes:
            files |= CHANGES[name]
        for name, content in files.items():
            kind, text = content if isinstance(content, tuple) else ("file", content)
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            if kind == "link":
                path.symlink_to(text)
            else:
                path.write_text(text)
                path.chmod(0o755 if kind == "program" else 0o644)
        return self.commit(", ".join(changes) or "Start")


def plain_build(history, commit, cmake_arguments, host):
    """The bytes of `llc`, from CMake and Ninja alone in empty folders."""
    with host.scratch() as scratch:
        sandbox, tools = host.sandbox(scratch)
        for name in ("src", "build"):
            (scratch / name).mkdir()
            sandbox.mount(scratch / name, name, writable=True)
        archive = subprocess.run(["git", "archive", commit], cwd=history.folder, capture_output=True, check=True)
        subprocess.run(["tar", "-x"], cwd=scratch / "src", input=archive.stdout, check=True)
        sandbox.env |= {"PATH": ":".join([f"{tools}/bin", *SYSTEM_PATH]), "CC": "clang", "LDFLAGS": "-fuse-ld=lld"}
        output, script = [], ["sh", "-c", 'cmake "$@" && ninja llc', "sh", *cmake_arguments]
        assert not sandbox.run(script, "/culprit/build", output.append, TaskContext(), Bounds(300)).code, "".join(
            output
        )
        return (scratch / "build/bin/llc").read_bytes()

"""What a job needs is read from its commands by bash's grammar."""

import pytest

from app.model.builds.needs import infer_needs
from app.model.shell import commands_in
from app.model.spec import JobSpec

FLAGS = "-fopenmp --offload-arch=sm_80"


@pytest.mark.parametrize(
    ("command", "files"),
    [
        *((f"clang -DMASK={quoted} {FLAGS} a.c", {}) for quoted in ("'1|2'", '"a;b"', "'a && b'", r"1\|2")),
        (f"clang -DHELP='try -c or -S' {FLAGS} a.c 2>&1 | tee log", {}),
        (f"clang \\\n  {FLAGS} a.c # -c", {}),
        (f'CC=clang; F="{FLAGS}"; $CC $F a.c', {}),
        (f'F=({FLAGS}); clang "${{F[@]}}" a.c', {}),
        ("for arch in sm_80; do clang -fopenmp --offload-arch=$arch a.c; done", {}),
        (f"""bash -ec "clang -DX='1;2' {FLAGS} a.c" """, {}),
        (f'make CC=clang CFLAGS="{FLAGS}"', {}),
        ("sh build.sh", {"build.sh": f"if true; then\r\n  clang {FLAGS} a.c\r\nfi\r\n"}),
        (
            "make",
            {"Makefile": "CC = clang\nF := -fopenmp\nF += --offload-arch=sm_80\na: a.c\n\t@$(CC) $(F) $< -o $@\n"},
        ),
        ("./go", {"go": "#!/usr/bin/python3\nrun(['clang', '-fopenmp', '--offload-arch=sm_80', 'a.c'])\n"}),
    ],
)
def test_an_offloading_link_keeps_its_runtime(command, files):
    needs = infer_needs(JobSpec(command=command), {name: text.encode() for name, text in files.items()})
    assert (needs.runtimes, needs.architectures) == (("openmp",), ("sm_80",))


def test_the_flags_of_one_command_are_not_anothers():
    assert infer_needs(JobSpec(command=f"echo '{FLAGS}'; clang a.c"), {}).runtimes == ()


@pytest.mark.parametrize("script", ["echo 'open", "(" * 5000, "a=$(" * 500, "cat <<E\nclang", "\ud7ff | ;; &&"])
def test_what_does_not_parse_starts_no_program_that_is_not_there(script):
    assert all(command.program in script for command in commands_in(script))

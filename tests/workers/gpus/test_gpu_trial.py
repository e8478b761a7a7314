"""`culprit doctor` runs an offload program on each card."""

import re
from pathlib import Path

import pytest

from tests.support.applications import fake_cuda
from tests.support.processes import culprit
from tests.support.projects import GOOD, make_history
from tests.support.releases import list_releases

A100, H100 = "A100,8,0", "H100,9,0"


def clang_whose_programs(script, knows="sm_"):
    return f"""[[ $* = *-march={knows}* ]] || {{ echo "clang: error: unsupported CUDA gpu architecture"; exit 1; }}
[[ $* = *canary ]] && output=canary || output=a.out
printf '#!/bin/bash\\n%s\\n' '{script}' > $output; chmod +x $output"""


@pytest.fixture
def doctor(home, repo, tmp_path):
    make_history(repo, [GOOD])
    cuda, config = fake_cuda(tmp_path / "cuda", "12.4", "sm_80 sm_90"), home / "culprit.toml"
    config.write_text(config.read_text().replace("toolkits = []", f"toolkits = ['{cuda}']"))

    def examine(clangs):
        list_releases(home, {version: {"clang": script} for version, script in clangs.items()})
        done = culprit("doctor")
        return done.returncode, re.findall(r"(?m)^(\w+) +gpu \d +(.*)", done.stdout)

    return examine


def test_each_card_gets_the_newest_release_that_is_quick_and_knows_it(install, doctor):
    install(A100, H100)
    on_a_gpu = "[[ $CUDA_VISIBLE_DEVICES && $OMP_TARGET_OFFLOAD = MANDATORY && -x $CUDA_PATH/bin/ptxas ]]"
    clangs = {
        "19.1.7": "false",
        "21.1.8": clang_whose_programs(on_a_gpu, "sm_80"),
        "23.1.0": clang_whose_programs(on_a_gpu),
    }
    assert doctor(clangs) == (
        0,
        [
            ("ok", "A100 (sm_80, driver 580.1) ran an OpenMP program from LLVM 21.1.8 and this node's CUDA 12.4"),
            ("ok", "H100 (sm_90, driver 580.1) ran an OpenMP program from LLVM 23.1.0 and this node's CUDA 12.4"),
        ],
    )


def test_each_card_is_told_its_own_fault(install, doctor, driver):
    lost, _, fallen_back, wrong = install(H100, H100, H100, H100)
    (driver / lost).touch()
    script = f"""case $0$CUDA_VISIBLE_DEVICES in
./canary{fallen_back}) echo "error: the test kernel ran on the host"; exit 1;;
./a.out{wrong}) echo "error: the sum is 0"; exit 1;;
esac"""
    code, lines = doctor({"21.1.8": clang_whose_programs(script)})
    assert (code, [mark for mark, _ in lines]) == (3, ["FAILED", "ok", "FAILED", "FAILED"])
    assert re.search("cuInit returned 999.*nvidia-smi", lines[0][1])
    assert "ran on the host" in lines[2][1]
    assert "the sum is 0" in Path(re.search(r"is in (\S+)\.$", lines[3][1])[1]).read_text()


def test_a_program_that_does_not_compile_is_a_failure(install, doctor):
    install(H100)
    code, [(_, line)] = doctor({"21.1.8": clang_whose_programs("true", "sm_80")})
    assert (code, "did not compile" in line, "unsupported CUDA gpu" in line) == (3, True, True)


def test_without_releases_it_claims_only_the_test_kernel(install, doctor):
    install(H100)
    code, [(_, line)] = doctor({})
    assert (code, "ran a test kernel; no prebuilt release" in line) == (0, True)

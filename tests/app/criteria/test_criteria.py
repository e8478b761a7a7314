import pytest

from app.model.run import Run, Step
from app.model.spec import JobSpec
from tests.support.releases import learned

NO_IMAGE = "CUDA error: no kernel image is available for execution on the device"


def run_of(**steps):
    """Each step as (exit code, output)."""
    return Run(steps=tuple(Step(name=name, exit_code=code, output=text) for name, (code, text) in steps.items()))


def on_gpu(run, canary=(0, "")):
    return run_of(command=(0, ""), run=run, canary=canary)


def gpu_job(**fields):
    return JobSpec(command="clang a.c", run="./a.out", **fields)


@pytest.mark.parametrize("rules", [[], [{"failed": True}]])
def test_a_failed_test_kernel_voids_the_run(rules):
    failing = on_gpu((1, "wrong sum"))
    void = on_gpu((1, "wrong sum"), canary=(139, ""))
    criterion = learned(gpu_job(bad_when=rules), [failing])
    assert criterion.judge(failing).verdict == "bad"
    assert criterion.judge(void) == ("other", "the toolchain's own test kernel did not run on the GPU: crash (SIGSEGV)")
    assert learned(gpu_job(), [void]).failures == ()


def test_what_the_test_kernel_prints_is_no_warning():
    criterion = learned(gpu_job(), [on_gpu((1, "wrong sum"))])
    assert criterion.judge(on_gpu((0, ""), canary=(0, "warning: unknown argument '-x'"))).verdict == "good"


@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize("rules", [[], [{"exit_codes": [0, 1]}], [{"output": "wrong sum"}]])
def test_a_program_that_never_reached_a_gpu_is_not_judged(rules, code):
    run = on_gpu((code, f"{NO_IMAGE}\nwrong sum"))
    assert learned(gpu_job(bad_when=rules), [run]).judge(run) == (
        "other",
        f"the program never reached a GPU: {NO_IMAGE}",
    )


def test_a_job_may_ask_for_the_missing_image():
    run = on_gpu((1, NO_IMAGE))
    assert learned(gpu_job(bad_when={"output": "no kernel image"}), []).judge(run).verdict == "bad"


def test_an_abort_of_the_openmp_runtime_is_known_by_the_drivers_cause():
    mandatory = "omptarget fatal error 1: failure of target construct while offloading is mandatory"
    criterion = learned(gpu_job(), [on_gpu((134, f"CUDA error: unspecified launch failure\n{mandatory}"))])
    verdicts = {
        '"PluginInterface" error: Error in cuStreamSynchronize: unspecified launch failure': "bad",
        '"PluginInterface" error: Error in cuModuleGetFunction: named symbol not found': "other",
        "": "other",
    }
    assert {cause: criterion.judge(on_gpu((134, f"{cause}\n{mandatory}"))).verdict for cause in verdicts} == verdicts

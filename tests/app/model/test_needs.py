from app.model.builds.needs import infer_needs
from app.model.spec import JobSpec


def test_polly_is_built_only_for_a_command_that_uses_it():
    commands = ("opt -passes=polly-prepare a.ll", "clang -O3 -mllvm -polly -c a.c", "opt -O2 polly.ll")
    assert ["polly" in infer_needs(JobSpec(command=each), {}).projects for each in commands] == [True, True, False]

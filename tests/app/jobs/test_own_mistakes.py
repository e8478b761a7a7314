"""A failure that the job causes is an error in the job, and never a bug of LLVM's."""

import pytest

from app.errors import InputError
from tests.support.crashes import OVERFLOW_C
from tests.support.projects import GOOD, OTHER, UNBUILDABLE, make_history
from tests.support.releases import letters, real_tools

FILES = {"a.c": "int f(void) { return 0; }\n", "hidden.c": '#include "/opt/site/config.h"\n'}


@pytest.fixture
def compilers(node_on):
    return node_on(*map(real_tools, (14, 15)))


@pytest.mark.parametrize("more", [{}, {"bad": "15"}, {"bad_when": {"failed": True}}], ids=["alone", "an end", "a rule"])
@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("llc flpi.ll", "flpi.ll"),
        ("clang -c b.c", "b.c"),
        ("clang -c hidden.c", "/opt/site/config.h"),
        ("cd src && clang -c a.c", "src"),
        ("clang -shared a.c -lsite", "site"),
        ("echo 'fatal: Could not resolve host: example.org'; exit 128; clang", "resolve host"),
    ],
)
def test_what_the_job_lacks_is_named(compilers, command, cause, more):
    job = compilers.bisect(stop_after="releases", command=command, files=FILES, **more)
    assert (job.error.kind, job.error.field, letters(job.releases)) == ("input", "command", "oo")
    assert cause in job.error.message


def test_a_rule_may_ask_for_that_very_message(compilers):
    job = compilers.bisect(stop_after="releases", command="llc flpi.ll", bad_when={"output": "No such file"})
    assert letters(job.releases) == "bb"


def test_no_guess_hides_a_mistyped_name(compilers):
    job = compilers.bisect(
        stop_after="releases",
        command="clang -c b.c",
        files={"a.c": "#pragma clang __debug crash\n"},
        symptom={"kind": "crash"},
        alternatives={"command": "clang -c a.c"},
    )
    assert "b.c" in job.error.message


def test_among_commits_it_costs_the_two_ends_and_blames_none(node, repo):
    commits = make_history(repo, ["cat input"] * 30).commits
    job = node.bisect(good=commits[0], bad="main")
    assert (job.error.kind, "No such file" in job.error.message, job.cost.builds) == ("input", True, 2)


def test_a_commit_that_loses_a_file_is_still_found(node, repo):
    commits = make_history(repo, [GOOD] * 3 + ["cat runtime.bc"] * 3).commits
    assert node.bisect(good=commits[0], bad="main").conclusion.commit == commits[3]


@pytest.mark.parametrize(
    ("job", "field"),
    [
        ({"good": "15", "bad": "14"}, "good"),
        ({"good": "15", "bad": "15"}, "good"),
        ({"symptom": {"kind": "warning"}}, "symptom"),
    ],
)
def test_what_cannot_work_is_refused_at_once_with_its_field(node_on, job, field):
    with pytest.raises(InputError) as refusal:
        node_on(GOOD, OTHER).submit(stop_after="releases", **job)
    assert refusal.value.field == field


@pytest.mark.parametrize(("ends", "field"), [({"bad": "71"}, "bad"), ({"good": "15", "bad": "15.0.0"}, "good")])
def test_and_so_is_an_end_that_only_the_list_of_releases_shows_wrong(node_on, ends, field):
    job = node_on(GOOD, OTHER).bisect(stop_after="releases", **ends)
    assert (job.error.field, job.cost.runs) == (field, 0)


UNINITIALISED = """int printf(const char *, ...);
__attribute__((noinline)) void keep(int *p) { (void)p; }
int main(void) { int x; keep(&x); if (x) keep(0); printf("%d\\n", __clang_major__ > 14); }
"""
SOUND = UNINITIALISED.replace("int x;", "int x = 0;")


@pytest.mark.parametrize(
    ("source", "says"),
    [(OVERFLOW_C, "signed integer overflow"), (UNINITIALISED, "use-of-uninitialized-value"), (SOUND, "A regression")],
    ids=["overflow", "uninitialised", "sound"],
)
def test_a_wrong_result_is_tried_under_the_sanitizers(compilers, source, says):
    job = {"command": "clang -O2 a.c", "run": "./a.out", "files": {"a.c": source}, "explain": False}
    job = compilers.bisect(stop_after="releases", reference="clang -O0 -D__clang_major__=1 a.c && ./a.out", **job)
    assert (says in job.conclusion.summary, "b" in letters(job.releases)) == (True, source == SOUND)
    assert "b" in letters(compilers.go_on(job.id, sanitize=False).releases)


def test_the_failure_of_a_stand_in_is_not_taken_for_the_bad_ends(node, repo):
    commits = make_history(repo, [GOOD] * 3 + [OTHER] * 3 + [UNBUILDABLE] * 2).commits
    job = node.bisect(good=commits[0], bad="main")
    assert (job.conclusion.kind, job.conclusion.commit, job.conclusion.candidates) == (
        "inconclusive",
        None,
        (commits[3],),
    )
    meant = node.go_on(job.id, bad=job.conclusion.advice.split()[-1].rstrip("."))
    assert (meant.conclusion.commit, meant.cost.builds) == (commits[3], 0)

"""Hints, suspects and trial reverts, from real git, CMake and Ninja."""

from sqlalchemy import select

from app.db.models import Job
from app.errors import MachineError
from app.planner.ordering.hints import Hints, share
from examples.history import History
from tests.support.projects import BAD, GOOD, make_history

PARTS = [f"part{number}" for number in range(24)]
CMAKE = """cmake_minimum_required(VERSION 3.20)
project(tool C)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
file(GLOB sources src/*.c)
add_executable(tool ${sources})
"""
FOLD = '#include <assert.h>\n#include "wide.h"\nint main(void) { int width = %d; assert(width > 0); return 0; }\n'


def compiled_history(folder, length, faulty):
    """Every third commit changes the header that all files include, and every third only the manual."""
    history = History(folder)
    parts = {f"src/{part}.c": f'#include "wide.h"\nint {part} = WIDE;\n' for part in PARTS}
    history.commit(
        "Start", {"CMakeLists.txt": CMAKE, "src/wide.h": "#define WIDE 0\n", "src/Folder.c": FOLD % 1} | parts
    )
    for number in range(1, length):
        changes = [
            {"src/wide.h": f"#define WIDE {number}\n"},
            {"docs/manual.md": f"{number}\n"},
            {f"src/{PARTS[number % 24]}.c": f'#include "wide.h"\nint {PARTS[number % 24]} = WIDE + {number};\n'},
        ]
        history.commit(f"Change {number}", {"src/Folder.c": FOLD % 0} if number == faulty else changes[number % 3])
    return history


def hints_of(node, job_id):
    while node.step().task.kind != "weigh":
        pass
    with node.service.db.read() as session:
        return Hints.unpack(session.scalar(select(Job.hints).where(Job.id == job_id)))


def test_the_assertion_and_ninjas_record_guide_the_search(node, repo):
    history = compiled_history(repo, 40, faulty=11)
    job_id = node.submit(good=history.commits[0], bad="main")
    hints = hints_of(node, job_id)
    assert hints.likelihood[1:].argmax() + 1 == 11
    assert hints.likelihood[4] < hints.likelihood[5] / 10
    assert hints.units == 25
    assert [round(part, 1) for part in share(hints.masks[3:6])] == [1, 0, 0]

    job = node.finish(job_id)
    assert (job.conclusion.commit, job.conclusion.revert) == (history.commits[11], "cures")
    built = [step.subject for step in job.steps if step.kind == "build"]
    assert {history.commits[10], history.commits[11]} < {*built}
    assert job.cost.builds <= 4


def test_a_search_for_a_fix_weighs_the_right_commits(node, repo):
    history = compiled_history(repo, 8, faulty=1)
    fix = history.commit("Mend it", {"src/Folder.c": FOLD % 1})
    for number in range(3):
        history.commit("Write", {"docs/manual.md": f"more {number}\n"})
    job_id = node.submit(bad=history.commits[2], good="main", find="fix")
    assert hints_of(node, job_id).likelihood[1:].argmax() + 1 == 4
    assert node.finish(job_id).conclusion.commit == fix


def test_suspects_are_tried_first_and_an_unknown_one_is_passed_over(node, repo):
    history = make_history(repo, [GOOD] * 50 + [BAD] * 14)
    job = node.bisect(good=history.commits[0], bad="main", suspects=[history.commits[50][:10], "no-such-branch"])
    assert (job.conclusion.commit, job.cost.builds) == (history.commits[50], 3)


def test_a_job_goes_on_without_hints_if_they_cannot_be_had(node, repo, monkeypatch):
    def fail(*_, **__):
        raise MachineError("git failed.")

    monkeypatch.setattr("workers.tasks.handlers.changes_along", fail)
    monkeypatch.setattr("app.jobs.retries.MAX_ATTEMPTS", 1)
    history = make_history(repo, [GOOD] * 3 + [BAD] * 3)
    assert node.bisect(good=history.commits[0], bad="main").conclusion.commit == history.commits[3]

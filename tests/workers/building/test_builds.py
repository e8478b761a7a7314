from examples import miniature
from examples.history import History
from tests.support.projects import BAD, GOOD, make_history


def test_a_compiled_project_is_bisected_incrementally(node, repo):
    history = miniature.generate(repo)
    job = node.bisect(good="v1", bad="main", command="fold input.txt", files={"input.txt": "-7 / 2\n"})
    assert job.conclusion.commit == history.commits[miniature.FAULTY]
    compiles = [step.cache_hits + step.cache_misses for step in job.steps if step.cache_misses is not None]
    assert compiles[0] > max(compiles[1:])


def test_a_second_job_builds_nothing(production, node, repo):
    history = make_history(repo, [GOOD] * 9 + [BAD] * 7)
    first, second = (node.bisect(good=history.commits[0], bad="main") for _ in range(2))
    assert first.conclusion.commit == second.conclusion.commit == history.commits[9]
    assert first.cost.builds > 0
    assert (second.cost.builds, second.cost.build_cpu_seconds) == (0, 0)


def test_a_file_that_the_precompiled_header_breaks_is_compiled_without_it(node, repo):
    cmake = """cmake_minimum_required(VERSION 3.20)
    project(tool CXX)
    set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
    add_executable(tool main.cpp)
    target_precompile_headers(tool PRIVATE shared.h)
    """
    history, files = History(repo), {"CMakeLists.txt": cmake, "shared.h": "inline int width() { return 0; }\n"}
    for width in (0, 1):
        history.commit("Define it again", files | {"main.cpp": f"int width = {width}; int main() {{ return width; }}"})
    assert node.bisect(good=history.commits[0], bad="main").conclusion.commit == history.commits[1]

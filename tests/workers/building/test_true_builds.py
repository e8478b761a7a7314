"""Whatever a workspace, ccache or the store held before, a build is what its commit gives from nothing."""

import random
import subprocess

import pytest

from app.builds.records import add_build
from app.model.builds.needs import Needs
from app.model.builds.recipe import Recipe
from app.model.targets import Commit, Derived
from tests.support.changes import CHANGES, CMAKE, ChangingHistory, plain_build
from workers.building.builder import build
from workers.building.commands import Commands
from workers.building.identity import build_tools
from workers.building.recipes import LLVMRecipe, Places
from workers.building.tree import TreeOnDisk
from workers.context import TaskContext
from workers.history.mirror import Mirror
from workers.holding import remove_tree
from workers.store.builds import Source

NEEDS = Needs(tools=("llc",), backends=("X86",), assertions=True, optimize=False)
RECIPE = Recipe(name="llvm", needs=NEEDS, build_tools=build_tools())
PLACES = Places(*(f"/culprit/{name}" for name in ("src", "build", "host")), None, "")


class Bench:
    def __init__(self, node, repo):
        self.node, self.history, self.log = node, ChangingHistory(repo), ""

    def built(self, target, at_once=True):
        """The bytes of `llc`, as the store gives them back."""
        node, context = self.node, TaskContext()
        mirror = Mirror(node.host.home, node.service.config.project("llvm"), context)
        target = Commit(target) if isinstance(target, str) else target
        self.ended = build(target, Source("llvm", None, mirror.name, RECIPE), mirror, node.stores, context)
        self.log = context.take_log()
        assert self.ended.digest and ("Trying again" not in self.log) == at_once, self.log
        with node.service.db.write() as session:
            add_build(session, RECIPE, target, self.ended, "bench")
        with node.store.unpacked(self.ended.digest, None, context) as toolchain:
            return (toolchain / "bin/llc").read_bytes()

    def clean(self, commit):
        arguments = LLVMRecipe(NEEDS, TreeOnDisk(self.history.folder)).cmake_arguments(PLACES)
        return plain_build(self.history, commit, arguments, self.node.host)

    def fails(self, program):
        (path := self.node.host.home / "llc").write_bytes(program)
        path.chmod(0o755)
        return subprocess.run([path], capture_output=True, check=False).returncode == 1


@pytest.fixture
def bench(node, repo):
    return Bench(node, repo)


@pytest.mark.parametrize("changes", [[*CHANGES][start::3] for start in range(3)], ids="abc")
def test_each_kind_of_change_shows_and_goes_again(bench, changes):
    start = bench.history.commit_with([])
    sound = bench.built(start)
    assert sound == bench.clean(start) and not bench.fails(sound)
    for name in changes:
        assert bench.fails(bench.built(bench.history.commit_with([name]))), name
        assert bench.built(start) == sound, name


@pytest.mark.parametrize("seed", range(2))
def test_commits_visited_in_any_order_equal_their_clean_builds(bench, seed, home):
    luck, changes = random.Random(seed), set()
    for _ in range(8):
        changes ^= {*luck.sample([*CHANGES], luck.choice([1, 1, 2, 5]))}
        bench.history.commit_with(sorted(changes))
    clean = {commit: bench.clean(commit) for commit in bench.history.commits}
    assert len({*clean.values()}) > 4
    for commit in luck.sample([*clean] * 2, 12):
        if luck.random() < 0.15:  # then only ccache remembers
            remove_tree(home / "workspaces")
        assert bench.built(commit) == clean[commit]


def test_a_trial_revert_equals_the_clean_build_of_its_tree(bench):
    first, second = "a header beside the source that hides one", "a header that CMake reads too"
    commits = [bench.history.commit_with(changes) for changes in ([], [first], [first, second], [second], [first])]
    bench.built(commits[2])
    assert bench.built(Derived("revert", commits[1], commits[2])) == bench.clean(commits[3])
    assert bench.built(Derived("revert", commits[2], commits[2])) == bench.clean(commits[4])


def test_reverting_an_empty_commit_changes_nothing(bench):
    commits = [bench.history.commit_with([]) for _ in range(2)]
    assert bench.built(Derived("revert", commits[1], commits[1])) == bench.built(commits[0])


def test_only_what_a_change_reaches_is_done_again(bench):
    def work_for(files):
        bench.built(bench.history.commit("Change", files))
        return bench.ended.cache_hits + bench.ended.cache_misses

    bench.built(bench.history.commit_with([]))
    for unread in ("llvm/docs/a.md", "clang/a.cpp", "llvm/lib/unused.h", "cmake/a.cmake"):
        assert work_for({unread: ""}) == 0 and bench.ended.cpu_seconds == 0, unread
    assert work_for({"llvm/far/value.h": "#define VALUE 2\n"}) == 1
    assert work_for({"llvm/CMakeLists.txt": CMAKE + "# a comment\n"}) == 0
    assert "libparts.a" not in bench.log and "Table.inc" not in bench.log


def test_cmake_runs_again_only_when_what_it_looked_at_changes(bench):
    def configures(files):
        bench.built(bench.history.commit("Change", files))
        return "Here is CMake" in bench.log

    bench.history.commit_with([])
    talking = CMAKE + 'message(NOTICE "Here is CMake")\n'
    changes = [{"llvm/CMakeLists.txt": talking}, {"llvm/plugins/none.c": "int a;"}, {"llvm/plugins/more.c": ""}]
    assert [*map(configures, changes)] == [True, False, True]
    measuring = talking + "file(SIZE ${S}/plugins/none.c OTHER)\n"
    assert [*map(configures, [{"llvm/CMakeLists.txt": measuring}, {"llvm/plugins/none.c": "int ab;"}])] == [True, True]


def test_where_ptrace_is_forbidden_nothing_is_taken_on_trust(bench, monkeypatch):
    monkeypatch.setattr(Commands, "can_watch", False)
    assert not bench.fails(bench.built(bench.history.commit_with([])))
    assert "forbids ptrace" in bench.log
    for name in ("a header beside the source that hides one", "a file that CMake looks for", "a table that hides one"):
        assert bench.fails(bench.built(bench.history.commit_with([name]))), name


def test_a_job_names_the_commit_whose_new_header_hides_one(bench, home):
    hiding = "a header beside the source that hides one"
    commits = [bench.history.commit_with([hiding] * (number >= 5)) for number in range(9)]
    for _ in range(2):
        job = bench.node.bisect(good=commits[0], bad="main", command="llc", explain=False)
        assert job.conclusion.commit == commits[5]
        for name in ("workspaces", "ccache", "unpacked", "objects"):
            remove_tree(home / name)
    assert job.cost.builds == 0


@pytest.mark.parametrize("launcher", ['""', "ccache"])
def test_a_project_with_a_launcher_of_its_own_gets_no_stale_build(bench, launcher):
    bench.history.commit_with([])
    own = CMAKE.replace("set(S ", f"set(CMAKE_C_COMPILER_LAUNCHER {launcher})\nset(S ")
    assert not bench.fails(bench.built(bench.history.commit("Launch", {"llvm/CMakeLists.txt": own})))
    assert bench.fails(bench.built(bench.history.commit("Hide", CHANGES["a header earlier on the path"])))


def test_a_header_that_cmake_writes_into_the_source_tree_is_there_for_each_build(bench):
    bench.history.commit_with([])
    writing = CMAKE + "execute_process(COMMAND sh -c \"echo '#define VALUE 1' > ${S}/near/value.h\")\n"
    for files in ({"llvm/CMakeLists.txt": writing, "llvm/near/README": ""}, {"llvm/plugins/none.c": "int a;"}):
        assert bench.fails(bench.built(bench.history.commit("Change", files)))


def test_the_planner_learns_what_each_file_reaches(bench):
    bench.built(bench.history.commit_with([]))
    reaches = bench.node.store.dependencies([bench.ended.digest], TaskContext()).reaches
    assert reaches["llvm/far/Included.td"] == reaches["llvm/llc.c"] != reaches["llvm/far/value.h"] > 0
    assert reaches["compiler-rt/copied.h"] == 0 and "llvm/far/one.h" not in reaches


def test_a_library_that_a_later_command_edits_is_not_kept(bench):
    start = bench.history.commit_with([])
    editing = "add_custom_command(TARGET llc PRE_LINK COMMAND llvm-objcopy --add-symbol more=1 $<TARGET_FILE:parts>)\n"
    edited = bench.built(bench.history.commit("Edit", {"llvm/CMakeLists.txt": CMAKE + editing}))
    assert edited != bench.built(start) == bench.clean(start)


@pytest.mark.parametrize(
    "line",
    [
        "target_link_options(generator PRIVATE -fsanitize=address)",
        'add_custom_command(TARGET llc PRE_LINK COMMAND grep -q "TracerPid:.0" /proc/self/status)',
    ],
)
def test_a_command_that_cannot_be_watched_does_not_make_a_commit_unbuildable(bench, line):
    bench.history.commit_with(["an edited source"])
    commit = bench.history.commit("Mind tracers", {"llvm/CMakeLists.txt": f"{CMAKE}{line}\n"})
    assert bench.fails(bench.built(commit, at_once="sanitize" in line))

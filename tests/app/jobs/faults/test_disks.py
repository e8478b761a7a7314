"""A machine's faults never become a commit's verdict."""

import shutil
from pathlib import Path

from app.jobs.results import read_logs
from tests.support.projects import BAD, GOOD, make_history
from tests.support.servers import wait_until


def notes(cluster, job_id):
    return " ".join(piece.text for piece in read_logs(cluster.service, job_id))


def test_a_node_with_a_full_disk_leaves_the_job_to_another(cluster, start):
    (workspaces := cluster.home / "workspaces").mkdir()
    # Room for the checkout, and none for the build. Only this worker sees the small disk.
    small_disk = ["unshare", "-Urm", "sh", "-c", f'mount -t tmpfs -o size=32k none {workspaces} && exec "$@"', "sh"]
    start("worker", under=small_disk).says("is ready")
    job_id = cluster.submit()
    wait_until(lambda: "disk" in notes(cluster, job_id))
    cluster.workers()
    cluster.ends_right(job_id)


def test_killed_compilers_stale_locks_and_damaged_files_are_made_good(cluster):
    cluster.workers(2)
    (cluster.home / "ccache/kill").touch()  # as the kernel does when memory runs out
    first = cluster.ends_right(cluster.submit())
    assert "The machine stopped the build" in notes(cluster, first.id)

    (mirror,) = cluster.home.glob("mirrors/*.git")
    for lock in ("packed-refs.lock", "refs/heads/main.lock"):
        (mirror / lock).touch()
    cluster.history.commit("Give the mirror something to fetch", {"stamp": "# new\n"})
    for workspace in filter(Path.is_dir, cluster.home.glob("workspaces/*")):
        (workspace / "index.lock").touch()
        for name in ("build/CMakeCache.txt", "build/build.ninja", "build/.ninja_log", "build/bin/tool"):
            if (half := workspace / name).exists():
                half.write_bytes(half.read_bytes()[: half.stat().st_size // 2])
    stored = list(cluster.home.glob("builds/*/pack-*"))
    shutil.rmtree(cluster.home / "unpacked")
    shutil.rmtree(cluster.home / "objects")
    stored[0].unlink()
    for damaged in stored[1:]:
        damaged.write_bytes(damaged.read_bytes()[:-9] + b"\0" * 9)
    second = cluster.ends_right(cluster.submit())
    assert second.cost.builds > 2  # the new tip, and the culprit and its parent again


# The store fills the disk, and something else takes the last bytes. Only this shell sees that disk.
FILLING = """set -e
mount -t tmpfs -o size=96m none "$CULPRIT_HOME"
"$@" --good main~1 --bad main
head -c 30m /dev/zero > "$(echo "$CULPRIT_HOME"/builds/culprit-series-*/dependencies)"
echo precious > "$CULPRIT_HOME/builds/backup.tar.zst"
rm -r "$CULPRIT_HOME"/{workspaces,ccache,unpacked,objects}
cat /dev/zero > "$CULPRIT_HOME/other" || true
"$@" --good main~2 --bad main
cat "$CULPRIT_HOME/builds/backup.tar.zst"
"""


def test_a_disk_without_a_byte_free_recovers(home, repo, tmp_path, start):
    commits = make_history(repo, [GOOD, GOOD, BAD]).commits
    config = (home / "culprit.toml").rename(tmp_path / "culprit.toml")
    under = ["unshare", "-Urm", "bash", "-c", FILLING, "bash"]
    run = start("run", "--command", "tool", under=under, CULPRIT_CONFIG=str(config))
    assert run.popen.wait(300) == 0, run.output
    assert run.output.count(f"  {commits[2]}") == 2 and run.output.endswith("precious\n")

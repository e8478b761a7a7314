"""Building ahead: one commit of each block, so that a later job has only a short stretch left to build in."""

from pydantic import Field

from app.model.targets import Commit
from app.model.value import UserInput
from app.planner.evidence import LikeEvidence, Probe
from app.planner.findings import BuiltAhead, Finding
from app.planner.snapshot import Snapshot
from app.planner.tasks import BuildTarget, ListCommits, ResolveRevisions, Task

# In a block, until one builds. Placing them by changes to widely included headers saves jobs nothing.
_PLACES = (1 / 2, 3 / 4, 1 / 4)
_PASS_HOURS = 1  # the next pass then sees what trunk has gained


class Coverage(UserInput):
    commits: int = Field(4096, ge=2, le=100_000)
    """How many of trunk's newest commits to cover."""
    every: int = Field(64, ge=1, le=4096)
    """Build one commit in this many; 1 builds them all."""
    releases: bool = False
    """Build the newest release of each major version, in place of trunk's commits."""

    def start(self, length: int) -> int:
        """Where it starts in a whole history. Blocks are counted from the old end, so they stay put as trunk grows."""
        return max(length - self.commits, 0) // self.every * self.every

    def blocks(self, length: int) -> list[range]:
        return [range(start, start + self.every) for start in range(0, length - self.every + 1, self.every)]


def build_ahead(snapshot: Snapshot, coverage: Coverage) -> list[Task] | Finding:
    """A block that holds any job's build needs no other."""
    if not snapshot.ends:
        return [ResolveRevisions()]
    evidence = LikeEvidence.choose(snapshot, (), snapshot.configuration)
    if coverage.releases:
        return _build_releases(evidence) or Finding(BuiltAhead(snapshot.spent))
    if (line := snapshot.line) is None:
        return [ListCommits(older=None, newer=evidence.ends.tip)]
    stores = {node.store for node in snapshot.nodes}
    built = {build.target for build in snapshot.builds if build.store and (build.store in stores or not stores)}
    # A full store lets the oldest commits go, and would be filled with them for ever.
    evicted = {build.target for build in snapshot.builds if build.was_evicted} - built
    horizon = max((line.position.get(target.key, -1) for target in evicted), default=-1)
    blocks, wanted = [block for block in coverage.blocks(len(line))[::-1] if block.start > horizon], []
    if coverage.every == 1:
        # Trunk's new commits go in their own order: a leap to the newest would compile all that they change twice.
        new = next((place for place, block in enumerate(blocks) if Commit(line.commits[block.start]) in built), 0)
        blocks = blocks[:new][::-1] + blocks[new:]
    for block in blocks:
        commits = [Commit(commit) for commit in line.commits[block.start : block.stop]]
        if built.isdisjoint(commits):
            tries = (commits[int(place * coverage.every)] for place in _PLACES)
            wanted += [Probe(commit) for commit in tries if not evidence.builds.error_of(commit)][:1]
    if snapshot.hours >= _PASS_HOURS:
        wanted = [probe for probe in wanted if probe.target in snapshot.in_flight]
    return [evidence.task_for(probe) for probe in wanted[: snapshot.slots]] or Finding(BuiltAhead(snapshot.spent))


def _build_releases(evidence: LikeEvidence) -> list[Task]:
    """The newest first. One that a full store has let go is made again only when a user asks for it."""
    snapshot = evidence.snapshot
    attempts = (each for each in snapshot.builds if each.own or each.store or not snapshot.spec.build_releases)
    done = {each.target for each in attempts if (each.store and each.release) or each.was_evicted}
    tasks: list[Task] = []
    for tag in reversed(evidence.ends.releases):
        target = Commit(tag.commit)
        if target not in done and not evidence.builds.error_of(target):
            tasks.append(BuildTarget(target=target, build_tools=snapshot.recipe.build_tools, release=tag.version))
    return tasks[: snapshot.slots]

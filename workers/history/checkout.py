"""A workspace's source tree. It holds no .git, so a build can neither read nor redirect git."""

from pathlib import Path

from app.model.targets import Tree
from workers.history.deriving import commit_for
from workers.history.mirror import Mirror
from workers.history.repository import GitError

# Otherwise a file's bytes would depend on the attributes of the commit at which it was last written.
_AS_COMMITTED = "* -text -ident -filter -working-tree-encoding\n"


class Checkout:
    """The caller holds the workspace's lock."""

    def __init__(self, mirror: Mirror, workspace: Path) -> None:
        self._mirror, self._workspace = mirror, workspace
        (workspace / "src").mkdir(exist_ok=True)
        for leftover in workspace.glob("*index.lock"):
            leftover.unlink()

    def move_to(self, target: Tree) -> None:
        """Touches only the files that differ."""
        tree = commit_for(self._mirror, target)
        if not (attributes := self._mirror.path / "info/attributes").exists():
            attributes.parent.mkdir(exist_ok=True)
            attributes.write_text(_AS_COMMITTED)
        try:
            self._git("read-tree", "--reset", "-u", tree, may_fail=True)
        except GitError:  # the index may be damaged; without one, git writes each file anew
            (self._workspace / "index").unlink(missing_ok=True)
            self._git("read-tree", "--reset", "-u", tree)
        self._git("clean", "-ffdxq")

    def _git(self, *arguments: str, may_fail: bool = False) -> str:
        source = self._workspace / "src"
        env = {"GIT_INDEX_FILE": str(self._workspace / "index"), "GIT_WORK_TREE": str(source)}
        return (self._mirror.repository if may_fail else self._mirror).git(*arguments, env=env, cwd=source)

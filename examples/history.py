"""Makes git histories for the demos and the tests."""

import os
import subprocess
from pathlib import Path

_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{role}_NAME": "Culprit demo" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "demo@example.org" for role in ("AUTHOR", "COMMITTER")},
}
_FIRST_DAY = 1_704_110_400  # noon on 2024-01-01, UTC


class History:
    """One commit a day from a fixed date, so the same steps always give the same hashes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.commits: list[str] = []
        folder.mkdir(parents=True, exist_ok=True)
        self.git("-c", "init.defaultBranch=main", "init", "--quiet")

    @staticmethod
    def date(number: int) -> str:
        return f"{_FIRST_DAY + 86_400 * number} +0000"

    def git(self, *arguments: str) -> str:
        date = self.date(len(self.commits))
        env = os.environ | _ENVIRONMENT | {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        command = ["git", "-c", "gc.auto=0", "-c", "core.fsync=none", *arguments]
        return subprocess.run(
            command, cwd=self.folder, env=env, check=True, stdout=subprocess.PIPE, text=True
        ).stdout.strip()

    def commit(self, message: str, files: dict[str, str] | None = None) -> str:
        """With no files named, whatever has changed in the folder."""
        for name, text in (files or {}).items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        self.git("add", "--force", "--all", "--", *(files or ["."]))
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        self.commits.append(self.git("rev-parse", "HEAD"))
        return self.commits[-1]

"""The bot's environment."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, field_validator

from app.config import Folder
from app.errors import InputError
from app.intake.downloads import Sites
from app.model.value import AnyCase
from app.settings import Words

Role = Literal["triage", "write", "maintain", "admin"]  # from the least rights to the most


class BotSettings(Sites):
    github_webhook_secret: SecretStr | None = None
    """The secret of the bot's webhook."""
    github_repositories: Words = ()
    """The repositories that the bot answers in, such as `llvm/llvm-project`, separated by commas."""
    github_token: SecretStr | None = None
    """The bot's token, in place of a GitHub App."""
    github_app_id: str | None = None
    """The id of the bot's GitHub App."""
    github_app_key_file: Folder | None = None
    """The file of that App's private key."""
    github_label: Annotated[str | None, AnyCase] = None
    """A label that starts a job, as `/bisect` does."""
    github_role: Annotated[Role, AnyCase] = "write"
    """The lowest role in the repository that may ask the bot: `triage`, `write`, `maintain` or `admin`."""
    github_project: Annotated[str, AnyCase] = "llvm"
    """The project that the bot bisects."""
    github_progress_seconds: float = Field(60, ge=0)
    """The least time between two edits of the bot's comment to show progress."""

    @field_validator("github_repositories")
    @classmethod
    def _are_names(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(r"[\w-]+/[\w.-]+", name, re.ASCII) for name in names):
            raise ValueError("write each as owner/name, such as llvm/llvm-project")
        return names

    @classmethod
    def if_configured(cls) -> Self | None:
        settings = cls.read()
        as_app = settings.github_app_id and settings.github_app_key_file
        needed = {
            "CULPRIT_GITHUB_WEBHOOK_SECRET": settings.github_webhook_secret,
            "CULPRIT_GITHUB_REPOSITORIES": settings.github_repositories,
            "CULPRIT_GITHUB_TOKEN, or CULPRIT_GITHUB_APP_ID with CULPRIT_GITHUB_APP_KEY_FILE": (
                settings.github_token or as_app
            ),
        }
        if not any(needed.values()) and not settings.github_app_id:
            return None
        if absent := next((name for name, value in needed.items() if not value), None):
            raise InputError(f"The GitHub bot is only partly set up; set {absent}.")
        if settings.github_token and as_app:
            raise InputError("CULPRIT_GITHUB_TOKEN and CULPRIT_GITHUB_APP_ID are both set; keep one.")
        return settings

"""The environment."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app.config import Config, Folder, read_config
from app.errors import InputError
from app.model.value import AnyCase
from app.secrets import remember_secrets_in


def _words(given: object) -> object:
    return given.lower().replace(",", " ").split() if isinstance(given, str) else given


def _web_address(url: str) -> str:
    """Paths are appended to it."""
    if not re.fullmatch(r"(?i)https?://(?:[^\s/@]+@)?(?:[\w.-]+|\[[\da-f:.]+\])(?::\d{1,5})?(?:/[^\s?#<>|]*)?", url):
        raise ValueError("it must be an address such as https://example.org")
    return url.rstrip("/")


Words = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_words)]
WebAddress = Annotated[str, AfterValidator(_web_address)]


class Environment(BaseSettings):
    """Each field is read from the variable CULPRIT_<FIELD>."""

    model_config = SettingsConfigDict(
        env_prefix="CULPRIT_", env_ignore_empty=True, str_strip_whitespace=True, use_attribute_docstrings=True
    )

    @classmethod
    def read(cls) -> Self:
        remember_secrets_in(os.environ)
        try:
            return cls()
        except ValidationError as error:
            problem = error.errors()[0]
            reason = problem["msg"].removeprefix("Value error, ")
            raise InputError(
                f"CULPRIT_{str(problem['loc'][0]).upper()} is wrong: {reason[0].lower()}{reason[1:]}."
            ) from None


class Settings(Environment):
    home: Folder = Field(default_factory=lambda: platformdirs.user_data_path("culprit"))
    """The folder of the SQLite database, mirrors, workspaces, builds and ccache. By default,
    `~/.local/share/culprit`."""
    cache: Folder = Field(default_factory=lambda: platformdirs.user_cache_path("culprit"))
    """The folder of build tools and prebuilt releases, which can be deleted while nothing runs. By default,
    `~/.cache/culprit`."""
    config: Folder | None = None
    """The configuration file. By default, `culprit.toml` in `CULPRIT_HOME`."""
    database_url: SecretStr | None = None
    """Postgres, for several machines. By default, SQLite in `CULPRIT_HOME`."""
    broker_url: SecretStr | None = None
    """Redis, for several machines. By default, a queue on disk."""
    slack_webhook_url: SecretStr | None = None
    """An incoming webhook of Slack, whose channel is fixed."""
    slack_bot_token: SecretStr | None = None
    """The token of a Slack bot with the scope `chat:write`. It lets a job choose its channel."""
    slack_channel: str | None = None
    """The bot's channel for jobs that name none. Without it, those go to the webhook."""
    slack_api_url: WebAddress = "https://slack.com/api"
    """The address of Slack's API."""
    callback_secret: SecretStr | None = None
    """The key that signs callbacks. Give it to their receivers."""
    callback_hosts: Words = ()
    """Where callbacks may go, separated by commas: `ci.example.org` for HTTPS on port 443, or an origin such as
    `http://ci:8080`."""
    reads_per_minute: int = Field(1200, gt=0)
    """GET requests a minute, for each token without a limit of its own. Other requests are counted apart, to the same
    limit."""
    submissions_per_minute: int = Field(60, gt=0)
    """Jobs started in a minute, for each token without a limit of its own."""
    open_jobs: int = Field(200, gt=0)
    """Jobs queued or running, for each token without a limit of its own."""
    log_format: Annotated[Literal["json", "text"] | None, AnyCase] = None
    """`text` or `json`. By default, text on a terminal and JSON elsewhere."""
    health_file: Folder | None = None
    """A file that a worker touches whenever it has reached the database."""
    gpu_locks: Folder = Path("/dev/shm")
    """The folder of the cards' locks, which all workers of a machine must share. systemd's services do not share
    `/tmp`."""
    lease_seconds: float = Field(60, ge=1)
    """How long a worker may be silent before its work goes to another."""
    url: WebAddress | None = None
    """Where users reach the server: for links, and for the commands that talk to it."""
    debian_mirror: WebAddress = "https://deb.debian.org/debian"
    """The mirror for Debian's releases, C-Vise and ROCm. Its security updates are looked for at the same URL with
    `-security` appended."""

    @field_validator("slack_webhook_url")
    @classmethod
    def _is_web_address(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("https://", "http://")):
            raise ValueError("it must start with https://")
        return url

    @field_validator("slack_channel", "callback_hosts")
    @classmethod
    def _has_its_secret(cls, value: object, info: ValidationInfo) -> object:
        secret = "slack_bot_token" if info.field_name == "slack_channel" else "callback_secret"
        if value and not info.data.get(secret):
            raise ValueError(f"it needs CULPRIT_{secret.upper()} too")
        return value

    @cached_property
    def operator(self) -> Config:
        path = self.config or self.home / "culprit.toml"
        config = read_config(path) if self.config or path.exists() else Config()
        for folder in config.sandbox.mounts:
            if any(own.resolve().is_relative_to(folder.resolve()) for own in (self.home, path)):
                raise InputError(f"{path}: 'sandbox.mounts' would show Culprit's own files in {folder}; name less.")
        return config


def load_settings() -> Settings:
    settings = Settings.read()
    _ = settings.operator  # a broken file stops the command now, not a job later
    return settings

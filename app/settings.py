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

    model_config = SettingsConfigDict(env_prefix="CULPRIT_", env_ignore_empty=True, str_strip_whitespace=True)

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
    cache: Folder = Field(default_factory=lambda: platformdirs.user_cache_path("culprit"))
    config: Folder | None = None
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    slack_webhook_url: SecretStr | None = None
    slack_bot_token: SecretStr | None = None
    slack_channel: str | None = None
    """Where the bot tells of jobs that name no channel. The webhook does, if absent."""
    slack_api_url: WebAddress = "https://slack.com/api"
    callback_secret: SecretStr | None = None
    callback_hosts: Words = ()
    """`host` for HTTPS on its usual port, or a whole origin such as `http://host:8080`."""
    reads_per_minute: int = Field(1200, gt=0)
    submissions_per_minute: int = Field(60, gt=0)
    open_jobs: int = Field(200, gt=0)
    """These three are for each token that has no limits of its own."""
    log_format: Annotated[Literal["json", "text"] | None, AnyCase] = None
    """Text on a terminal and JSON elsewhere, if absent."""
    health_file: Folder | None = None
    """A worker touches it whenever it has reached the database."""
    gpu_locks: Folder = Path("/dev/shm")
    """Unlike /tmp, systemd's services share it."""
    lease_seconds: float = Field(60, ge=1)
    url: WebAddress | None = None
    """Where users reach the server, for links."""
    debian_mirror: str | None = None
    """The one that this machine's apt uses, if absent."""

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

"""The environment."""

from functools import cached_property
from typing import Self

import platformdirs
from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.config import Config, Folder, read_config
from app.errors import InputError


class Environment(BaseSettings):
    """Each field is read from the variable CULPRIT_<FIELD>."""

    model_config = SettingsConfigDict(env_prefix="CULPRIT_", env_ignore_empty=True, str_strip_whitespace=True)

    @classmethod
    def read(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            problem = error.errors()[0]
            reason = problem["msg"].removeprefix("Value error, ").lower()
            raise InputError(f"CULPRIT_{str(problem['loc'][0]).upper()} is wrong: {reason}.") from None


class Settings(Environment):
    home: Folder = Field(default_factory=lambda: platformdirs.user_data_path("culprit"))
    cache: Folder = Field(default_factory=lambda: platformdirs.user_cache_path("culprit"))
    config: Folder | None = None
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    slack_webhook_url: SecretStr | None = None
    lease_seconds: float = Field(60, ge=1)
    url: str | None = None
    """Where users reach the server, for links."""
    debian_mirror: str | None = None
    """The one that this machine's apt uses, if absent."""

    @field_validator("slack_webhook_url")
    @classmethod
    def _is_web_address(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("https://", "http://")):
            raise ValueError("it must start with https://")
        return url

    @cached_property
    def operator(self) -> Config:
        path = self.config or self.home / "culprit.toml"
        return read_config(path) if self.config or path.exists() else Config()


def load_settings() -> Settings:
    settings = Settings.read()
    _ = settings.operator  # a broken file stops the command now, not a job later
    return settings

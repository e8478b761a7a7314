"""The ways in which work fails without saying anything about a commit."""

from app.secrets import without_secrets


class CulpritError(Exception):
    """The message is one sentence for the user, naming the cause and the fix."""

    def __init__(self, message: str, field: str | None = None) -> None:
        """`field` is the job's key that is at fault."""
        super().__init__(without_secrets(message))
        self.field = field


class InputError(CulpritError):
    """The job, a flag or the configuration is wrong. Trying again will not help."""


class NotFoundError(InputError):
    """There is no such job or file."""


class NoTokenError(InputError):
    """The caller gave no valid token."""


class ForbiddenError(InputError):
    """The caller's token does not allow this."""


class LimitError(CulpritError):
    """The caller has used up an allowance, for now."""

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class MachineError(CulpritError):
    """The machine or the network failed. This is retried, and is never evidence."""

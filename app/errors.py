"""The two ways in which work fails without saying anything about a commit."""


class CulpritError(Exception):
    """The message is one sentence for the user, naming the cause and the fix."""


class InputError(CulpritError):
    """The job, a flag or the configuration is wrong. Trying again will not help."""


class MachineError(CulpritError):
    """The machine or the network failed. This is retried, and is never evidence."""

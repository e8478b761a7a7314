"""The log of a server or worker: JSON lines for machines, text for a terminal, and no secret in either."""

import logging
import sys

from pythonjsonlogger.json import JsonFormatter

from app.secrets import without_secrets
from app.settings import Settings


class _Discreet(logging.Formatter):
    """No code logs a secret on purpose, but a library's exception may quote one."""

    def __init__(self, formatter: logging.Formatter) -> None:
        super().__init__()
        self._formatter = formatter

    def format(self, record: logging.LogRecord) -> str:
        return without_secrets(self._formatter.format(record))


def log_to_stderr(settings: Settings) -> None:
    formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    if settings.log_format == "json" or not (settings.log_format or sys.stderr.isatty()):
        names = {"levelname": "level", "name": "logger", "exc_info": "traceback"}
        formatter = JsonFormatter(["levelname", "name", "message"], rename_fields=names, timestamp="time")
    handler = logging.StreamHandler()
    handler.setFormatter(_Discreet(formatter))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for ours in ("app", "culprit", "workers"):
        logging.getLogger(ours).setLevel(logging.INFO)

"""The log of a server or worker: JSON lines for machines, text for a terminal, and no secret in either."""

import logging
import os
import re
import sys

from pythonjsonlogger.json import JsonFormatter

from app.settings import Settings

_SECRET_VARIABLE = re.compile(r"(CULPRIT|AWS)_\w*(SECRET|TOKEN|KEY|WEBHOOK_URL)", re.IGNORECASE)
_SECRET_SHAPES = [r"culprit_[\w-]{43}", r"(?<=://)[^\s/@:\"]*:[^\s/\"]+(?=@)"]  # a token; a password in a URL


class _Discreet(logging.Formatter):
    """No code logs a secret on purpose, but a library's exception may quote one."""

    def __init__(self, formatter: logging.Formatter) -> None:
        super().__init__()
        values = [value.strip() for name, value in os.environ.items() if _SECRET_VARIABLE.fullmatch(name)]
        self._secrets = re.compile(
            "|".join([*(re.escape(value) for value in values if len(value) > 7), *_SECRET_SHAPES])
        )
        self._formatter = formatter

    def format(self, record: logging.LogRecord) -> str:
        return self._secrets.sub("[secret]", self._formatter.format(record))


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

"""Slack's stand-in as a container. It writes each message that it accepts into /slack."""

import json
import signal
import uuid
from pathlib import Path

from tests.support.slack import Slack


class RecordingSlack(Slack):
    host, port = "0.0.0.0", 80

    def answer(self, path, headers, body):
        reply = super().answer(path, headers, body)
        while self.messages:
            partial = Path("/slack", uuid.uuid4().hex)
            partial.write_text(json.dumps(self.messages.pop()))
            partial.rename(partial.with_suffix(".json"))
        return reply


if __name__ == "__main__":
    with RecordingSlack():
        signal.pause()

"""The server process: routes, the sweeper, the outbox and perhaps a worker."""

import gc
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import uvicorn
from fastapi import FastAPI

from app.application import create_application
from app.bot.responder import configured_bot
from app.errors import MachineError
from app.notify.outbox import deliver
from app.notify.senders import configured_senders
from app.periodic import every
from app.queue.sweeper import sweep
from app.tokens import create_token, revoke_tokens
from culprit.logs import log_to_stderr
from culprit.signals import drain_on_signal, stop_on_signals
from culprit.terminal import say
from culprit.wiring import open_service
from workers.node import Worker
from workers.packages.host import Host

_SIGN_IN = "sign-in link"
_MESSAGES_AT_ONCE = 16  # on one channel, where the earlier ones hang


class Server(uvicorn.Server):
    def __init__(self, application: FastAPI) -> None:
        super().__init__(uvicorn.Config(application, log_config=None, access_log=False, timeout_graceful_shutdown=10))
        self._feed = application.state.feed

    def stop(self) -> None:
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._feed.close()  # or it would wait for the event streams
        await super().shutdown(sockets)


def run_server(host: str, port: int, *, with_worker: bool, sandboxed: bool) -> None:
    with open_service() as service, _listen(host, port) as listener, ExitStack() as running:
        log_to_stderr(service.settings)
        address = f"http://{'localhost' if host in ('0.0.0.0', '::') else host}:{listener.getsockname()[1]}"
        service.settings.url = service.settings.url or address
        server, senders = Server(create_application(service)), configured_senders(service.settings)
        bot = configured_bot(service)
        worker = Worker(service, Host.prepare(service.settings, say, sandboxed=sandboxed)) if with_worker else None
        if worker:
            running.enter_context(worker)
        drain_on_signal(worker.drain if worker else lambda: None, server.stop)
        stop_on_signals(server.stop)  # until uvicorn takes them over, and when it raises one again after stopping
        stop = threading.Event()
        every(min(service.settings.lease_seconds / 2, 2), lambda: sweep(service), stop)
        for channel, sender in senders.items():  # apart, so that one's outage does not delay another
            threads = ThreadPoolExecutor(_MESSAGES_AT_ONCE)
            # Waiting for them lets a message in flight be recorded, or a restart would send it again.
            running.callback(threads.shutdown, cancel_futures=True)
            sending = partial(deliver, service, {channel: sender}, stop=stop, threads=threads)
            running.callback(every(0.5, sending, stop).join)
        if bot:
            running.callback(every(0.5, bot.work, stop).join)
        running.callback(stop.set)
        say(f"Serving at {address}")
        if service.db.embedded:
            revoke_tokens(service.db, _SIGN_IN)
            say(f"Sign in: {address}/sign-in#{create_token(service.db, _SIGN_IN, ['admin'])}")
        gc.freeze()  # or each full collection walks all the libraries, and stalls every request meanwhile
        server.run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise MachineError(f"Cannot listen on {host}:{port} ({error.strerror}); choose another --port.") from None

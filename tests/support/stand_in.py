"""An HTTP server on loopback, in place of an outside service."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class StandIn:
    """Subclasses define `answer(path, headers, body)`, which returns the status, headers and text for a POST."""

    host, port = "127.0.0.1", 0

    def __init__(self):
        self._lock = threading.Lock()
        self.start()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        """After `stop`, on the same port."""
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                with stand_in._lock:
                    status, headers, text = stand_in.answer(self.path, self.headers, body)
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(text.encode())}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(text.encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((self.host, self.port), Handler)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

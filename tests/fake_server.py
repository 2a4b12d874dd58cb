"""An OpenAI-compatible server on the loopback interface, whose answers and faults a test chooses."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Received(NamedTuple):
    path: str
    headers: dict[str, str]
    body: dict
    time: float


class Response(NamedTuple):
    body: object
    status: int = 200
    headers: tuple[tuple[str, str], ...] = ()


def chat_response(text, n_read=10, **fields):
    message = {"role": "assistant", "content": text, **fields}
    usage = {"prompt_tokens": n_read, "completion_tokens": len((text or "").split())}
    return Response({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})


class FakeServer(ThreadingHTTPServer):
    """`respond` gets each `Received` and its number, from 0, and returns a `Response`."""

    request_queue_size = 256

    def __init__(self, respond):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.received = []
        self.n_open = self.most_open = 0
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A client that has timed out hangs up."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Received(self.path, headers, body, time.monotonic())
        with server.lock:
            number = len(server.received)
            server.received.append(request)
            server.n_open += 1
            server.most_open = max(server.most_open, server.n_open)
        response = server.respond(request, number)
        with server.lock:
            server.n_open -= 1
        content = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        self.send_response(response.status)
        for name, value in (("content-type", "application/json"), ("content-length", len(content)), *response.headers):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass

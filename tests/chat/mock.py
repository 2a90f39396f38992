"""An endpoint on loopback that answers as a test tells it to."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    path: str
    headers: dict
    body: dict


@dataclass
class Answer:
    body: object = ""  # JSON, or text or bytes to send as they are.
    status: int = 200
    headers: dict = field(default_factory=dict)
    stall: bool = False
    drip: bool = False  # One byte at a time, slowly.
    hang_up: bool = False


def says(text, finish_reason="stop", logprobs=None, **message):
    choice = {"message": {"role": "assistant", "content": text, **message}, "finish_reason": finish_reason}
    return Answer({"choices": [choice | {"logprobs": logprobs and {"content": logprobs}}]})


def in_turn(*answers):
    """Each answer once, and the last one from then on."""
    waiting = list(answers)
    return lambda request: waiting.pop(0) if len(waiting) > 1 else waiting[0]


class MockServer(ThreadingHTTPServer):
    """`answer` is an Answer, or a function from a Request to one."""

    request_queue_size = 64

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer if callable(answer) else lambda request: answer
        self.requests = []
        self.closing = threading.Event()
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.requests.append(request)
        answer = self.server.answer(request)
        if answer.stall:
            self.server.closing.wait(30)
        elif not answer.hang_up:
            with suppress(ConnectionError):
                self._send(answer)

    def _send(self, answer):
        content = answer.body if isinstance(answer.body, str | bytes) else json.dumps(answer.body)
        content = content.encode() if isinstance(content, str) else content
        headers = {"Content-Length": len(content), "Connection": "close"} | answer.headers
        headers = {name: value for name, value in headers.items() if value is not None}
        head = f"HTTP/1.1 {answer.status} X\r\n" + "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        whole = f"{head}\r\n".encode() + content
        if not answer.drip:
            self.wfile.write(whole)
            return
        for byte in whole:
            self.wfile.write(bytes([byte]))
            if self.server.closing.wait(0.03):
                return

"""A webhook and a mail server on loopback, which keep what they are sent."""

import asyncio
import email
import email.policy
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.smtp import SMTP


class Webhook(ThreadingHTTPServer):
    """Answers as Slack does, or with `status` and the path that it was called at."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Posts)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.url = f"http://{self.address}/services/hidden-path"
        self.status, self.received = 200, []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Posts(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(b"ok" if self.server.status == 200 else self.path.encode())

    def log_message(self, *line):
        pass


class MailServer:
    def __enter__(self):
        self.received, self._loop = [], asyncio.new_event_loop()
        listening = self._loop.create_server(lambda: SMTP(self, hostname="localhost", loop=self._loop), "127.0.0.1", 0)
        self._server = self._loop.run_until_complete(listening)
        self.url = f"smtp://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._server.close()
        self._loop.run_until_complete(asyncio.sleep(0))  # Lets the last session end.
        self._loop.close()

    async def handle_DATA(self, server, session, envelope):
        self.received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

"""Installing another tool, running its server on loopback, and calling it as a browser would."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from http.cookies import SimpleCookie
from pathlib import Path
from urllib.parse import urlencode

TRIES = 30


def install(folder: Path, requirements: list[str]) -> None:
    """The receipt is written last, so an installation that was cut short is taken up again."""
    receipt, wanted = folder / "installed.txt", "\n".join(requirements)
    if not receipt.exists() or receipt.read_text() != wanted:
        print(f"Installing {' and '.join(requirements)} into {folder}", file=sys.stderr)
        pip = [folder / "bin/python", "-m", "pip", "install", "--quiet", *requirements]
        if any(subprocess.call(line, stdout=sys.stderr) for line in [[sys.executable, "-m", "venv", folder], pip]):
            raise SystemExit(f"That failed, as said above. Run this again to go on, or remove {folder} to start anew.")
        receipt.write_text(wanted)


@contextmanager
def serving(line: list[object], folder: Path, settings: dict[str, str], port: int, page: str) -> Iterator[None]:
    """From when that page answers. The tool gets none of this shell's variables, which might hold keys or settings."""
    environment, log = {"PATH": os.defpath, "HOME": str(folder), "LANG": "C.UTF-8"} | settings, folder / "server.log"
    with log.open("w") as out:
        server = subprocess.Popen(
            list(map(str, line)), cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=out
        )
    try:
        wait_for_page(server, log, port, page)
        yield
    finally:
        server.terminate()
        server.wait()


def wait_for_page(server: subprocess.Popen, log: Path, port: int, page: str) -> None:
    """With a bare connection: making an httpx client for each try would take a third of a core from the start."""
    deadline = time.monotonic() + 600
    while server.poll() is None and time.monotonic() < deadline:
        with closing(HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
            try:
                connection.request("GET", page)
                if connection.getresponse().status == 200:
                    return
                break
            except ConnectionRefusedError:
                time.sleep(0.05)
            except (OSError, HTTPException):
                break
    raise SystemExit(f"{log.read_text()[-5000:]}\nThe server above did not show {page}.")


class Visitor:
    """As light on the shared processor as `driving.Browser`. It sends a failed call again, as a person would."""

    def __init__(self, port: int) -> None:
        self.connection, self.cookies, self.failures = HTTPConnection("127.0.0.1", port, timeout=600), SimpleCookie(), 0

    def get(self, path: str) -> bytes:
        return self._ask("GET", path, None, {})

    def post(self, path: str, document: object, headers: dict[str, str] | None = None) -> bytes:
        body = document if isinstance(document, bytes) else json.dumps(document).encode()
        return self._ask("POST", path, body, {"Content-Type": "application/json"} | (headers or {}))

    def submit(self, path: str, form: dict[str, str]) -> bytes:
        return self._ask("POST", path, urlencode(form).encode(), {"Content-Type": "application/x-www-form-urlencoded"})

    def _ask(self, method: str, path: str, body: bytes | None, headers: dict[str, str]) -> bytes:
        for _ in range(TRIES):
            cookies = "; ".join(f"{name}={cookie.coded_value}" for name, cookie in self.cookies.items())
            try:
                self.connection.request(method, path, body, headers | {"Cookie": cookies})
                response = self.connection.getresponse()
                status, content = response.status, response.read()
            except (OSError, HTTPException) as error:
                status, content = 599, repr(error).encode()
                self.connection.close()
            if status < 400:
                for line in response.headers.get_all("Set-Cookie", []):
                    self.cookies.load(line)
                return content
            if status < 500:  # The driver's fault, not the tool's.
                break
            self.failures += 1
        raise SystemExit(f"{method} {path} answered {status}: {content[:500]!r}")

"""PostgreSQL and Redis servers of the tests' own, in temporary folders on free loopback ports.

`python -m harness.services COMMAND...` runs a command with DATABASE_URL set to such a PostgreSQL.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=90, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return found


class Postgres:
    def __init__(self, durable=False, **settings):
        found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
        self.programs = Path(next(filter(None, found), None) or missing("PostgreSQL's initdb")).resolve().parent
        self.folder, port = tempfile.mkdtemp(prefix="postgres-"), free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{port}/postgres"
        self.options = f"-p {port} -k {self.folder} -c listen_addresses=127.0.0.1 -c fsync={durable}"
        self.options += "".join(f" -c {name}={value}" for name, value in settings.items())
        self.owner = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.

    def __enter__(self):
        if self.owner:
            shutil.chown(self.folder, self.owner)
        self._call("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *exception):
        self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        self._call("pg_ctl", "start", "--wait", "--log", f"{self.folder}/log", "--options", self.options)

    def crash(self):
        self._call("pg_ctl", "stop", "--wait", "--mode=immediate")

    def copy_to(self, folder):
        """Makes a new folder, on which another server can start."""
        folder.mkdir(mode=0o700)
        if self.owner:
            shutil.chown(folder, self.owner)
        line = [self.programs / "pg_basebackup", "-d", self.url, "-D", folder, "--checkpoint=fast", "--no-sync"]
        subprocess.run([*line, "--no-manifest"], user=self.owner, cwd=self.folder, check=True)

    def _call(self, program, *arguments):
        line = [self.programs / program, "--pgdata", f"{self.folder}/data", *arguments]
        subprocess.run(line, user=self.owner, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


class Redis:
    def __init__(self):
        self.program, self.port = shutil.which("redis-server") or missing("redis-server"), free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.crash()

    def start(self):
        line = [self.program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(line, stdout=subprocess.PIPE, text=True)
        wait_until(lambda: "Ready to accept" in self.process.stdout.readline(), "Redis")

    def crash(self):
        self.process.kill()
        self.process.communicate()


if __name__ == "__main__":
    # A vacuum sees none of the rows that a test has yet to roll back, and would change its plans by the clock.
    with Postgres(autovacuum="off") as server:
        status = subprocess.call(sys.argv[1:], env=os.environ | {"DATABASE_URL": server.url})
    sys.exit(status)

"""An installation of its own: a folder, a database, and the real command in other processes."""

import os
import shutil
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psycopg

from harness.services import free_port, wait_until

ROOT = Path(__file__).resolve().parents[1]
PASSWORD = "a-long-test-password"


def answers(url):
    try:
        return httpx.get(url, trust_env=False).status_code == 200
    except httpx.TransportError:
        return False


class Install:
    def __init__(self, folder, server=None, like=None):
        """`server` is a PostgreSQL to make its database in. None: as DATABASE_URL says. Empty: SQLite.

        `like` is an idle installation there, whose database it starts with. Unset: an empty one.
        """
        self.cwd = None
        self.home, self.log = folder / "home", folder / "processes.log"
        self.home.mkdir(parents=True, exist_ok=True)
        self.environment = {key: value for key, value in os.environ.items() if key != "DJANGO_SETTINGS_MODULE"}
        self.environment |= {"CALIBRATER_HOME": str(self.home), "PYTHONPATH": str(ROOT)}
        self.processes, self.database, self.port = [], None, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment.pop("DATABASE_URL", None)
        self.server = server = os.environ.get("DATABASE_URL") if server is None else server
        if server:
            self.database = f"test_{uuid.uuid4().hex}"
            with psycopg.connect(server, autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {self.database} TEMPLATE {like.database if like else 'DEFAULT'}")
            self.environment["DATABASE_URL"] = urlsplit(server)._replace(path=f"/{self.database}").geturl()
        elif like:
            for file in like.home.glob("calibrater.sqlite3*"):
                shutil.copy(file, self.home)

    def run(self, *arguments, status=0, **options):
        result = subprocess.run(
            self._line(arguments), env=self.environment, cwd=self.cwd, capture_output=True, text=True, **options
        )
        assert result.returncode == status, result.stderr
        return result

    def python(self, code):
        """Runs code with Django set up on this installation, and returns what it prints. It beats many commands."""
        prelude = "import django; django.setup()\nimport annotate.operations.upgrade as u; u.bring_up_to_date()\n"
        environment = self.environment | {"DJANGO_SETTINGS_MODULE": "annotate.config.settings"}
        line = [sys.executable, "-c", prelude + code]
        result = subprocess.run(line, env=environment, cwd=self.cwd, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def query(self, sql):
        if self.database:
            connection = psycopg.connect(self.environment["DATABASE_URL"], autocommit=True)
        else:
            connection = sqlite3.connect(self.home / "calibrater.sqlite3", timeout=30, isolation_level=None)
        with closing(connection):
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def add_user(self, name, project, role):
        self.run("user", "add", name, "--project", project, "--role", role, "--password-stdin", input=PASSWORD)

    def start(self, *arguments):
        with self.log.open("a") as log:
            process = subprocess.Popen(
                self._line(arguments), env=self.environment, cwd=self.cwd, stdout=log, stderr=log
            )
        self.processes.append(process)
        return process

    def serve(self, *options, command="serve"):
        server = self.start(command, "--port", self.port, *options)
        wait_until(lambda: server.poll() is not None or answers(f"{self.url}/healthz"), "the server")
        assert server.poll() is None, self.log.read_text()
        return server

    def close(self):
        for process in self.processes:
            process.terminate()
        for process in self.processes:
            process.wait(60)
        if self.database:
            with psycopg.connect(self.server, autocommit=True) as connection:
                connection.execute(f"DROP DATABASE {self.database} WITH (FORCE)")

    def _line(self, arguments):
        return [sys.executable, "-m", "annotate", *map(str, arguments)]

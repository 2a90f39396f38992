"""Results kept by content and fingerprint, so that nothing is paid for twice."""

import hashlib
import json
import os
import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import platformdirs

from annotate.refusals import Refusal


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


class Cache:
    """Keeps nothing."""

    def get(self, key: str) -> Any:
        return None

    def put(self, key: str, value: Any) -> None:
        pass


class FileCache(Cache):
    """A SQLite file, made when first needed. Threads and processes may share it."""

    def __init__(self, path: Path | None = None) -> None:
        folder = os.environ.get("CALIBRATER_HOME") or platformdirs.user_cache_dir("calibrater")
        self.path = path or Path(folder) / "score-cache.sqlite3"
        self._lock = threading.Lock()

    def get(self, key: str) -> Any:
        with self._lock:
            row = self._run("SELECT value FROM results_1 WHERE key = ?", key)
        return json.loads(row[0]) if row else None

    def put(self, key: str, value: Any) -> None:
        with self._lock:
            self._run("INSERT OR REPLACE INTO results_1 VALUES (?, ?)", key, json.dumps(value))

    def _run(self, statement: str, *values: str) -> Any:
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(mode=0o600)  # Reasons quote transcripts. SQLite gives its journal the same mode.
        elif self.path.is_file() and self.path.stat().st_mode & 0o007:
            with suppress(PermissionError):  # Someone else's, which they share.
                self.path.chmod(0o600)
        try:
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as database:
                database.execute("CREATE TABLE IF NOT EXISTS results_1 (key TEXT PRIMARY KEY, value TEXT NOT NULL)")
                return database.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            raise Refusal(f"The cache {self.path} cannot be used ({error}). Delete it, or add --no-cache.") from error

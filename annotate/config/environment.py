"""Settings that come from the environment, and the folder that stands in for those left unset."""

import os
import secrets
import ssl
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import dj_database_url
from platformdirs import user_data_path

from annotate.refusals import Refusal

_SQLITE_SETTINGS = [
    "page_size=8192",  # Three typical transcripts fit a page; at the default size, one does.
    "journal_mode=WAL",
    "synchronous=FULL",  # A rating that was acknowledged survives a power cut.
    "secure_delete=ON",  # Or freed pages keep deleted transcripts and unmasked uploads.
    "cache_size=-16000",
]


def listed(variable: str) -> list[str]:
    return [entry.strip() for entry in os.environ.get(variable, "").split(",") if entry.strip()]


def home() -> Path:
    folder = Path(os.environ.get("CALIBRATER_HOME") or user_data_path("calibrater")).expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal(
            f"{folder} cannot be made ({error.strerror}). Set CALIBRATER_HOME to a writable folder."
        ) from error
    return folder


def secret_key(folder: Path) -> str:
    if given := os.environ.get("CALIBRATER_SECRET_KEY"):
        return given
    path = folder / "secret-key"
    if not path.exists():
        # Linked into place whole, so that two first starts agree on one key.
        draft = folder / f"secret-key.{os.getpid()}"
        draft.touch(mode=0o600)
        draft.write_text(secrets.token_urlsafe(50))
        try:
            os.link(draft, path)
        except FileExistsError:
            pass
        finally:
            draft.unlink()
    return path.read_text().strip()


def database(folder: Path) -> dict[str, Any]:
    url = os.environ.get("DATABASE_URL", "")
    if url and not url.startswith(("postgres://", "postgresql://", "sqlite://")):
        raise Refusal("DATABASE_URL names no known database. Write postgresql://USER:PASSWORD@HOST/NAME, or unset it.")
    try:
        chosen: dict[str, Any] = dict(dj_database_url.parse(url)) if url else {"NAME": folder / "calibrater.sqlite3"}
    except ValueError as error:
        raise Refusal("DATABASE_URL cannot be read. Percent-encode any special character in its password.") from error
    chosen |= {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}
    if url.startswith("postgres"):
        return chosen | {"OPTIONS": {"connect_timeout": 10, **chosen.get("OPTIONS", {})}}
    if (file := Path(chosen["NAME"])).name != ":memory:":
        with suppress(OSError):  # It is there, or opening it will say what is wrong.
            file.touch(mode=0o600, exist_ok=False)
        _make_private(file, Path(f"{file}-wal"), Path(f"{file}-shm"))
    return chosen | {
        "ENGINE": "django.db.backends.sqlite3",
        "OPTIONS": {
            # A deferred transaction that starts to write fails at once; an immediate one waits its turn.
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": ";".join(f"PRAGMA {setting}" for setting in _SQLITE_SETTINGS),
        },
    }


def broker(folder: Path) -> dict[str, Any]:
    """Celery's settings for reaching the broker."""
    url = os.environ.get("CELERY_BROKER_URL")
    if not url:
        (queue := folder / "queue").mkdir(exist_ok=True)
        _make_private(queue)
        return {
            "broker_url": "folder://localhost",  # With no host, Kombu warns at every connection.
            "broker_transport": "annotate.jobs.folder_queue:Transport",
            "broker_transport_options": {"folder": str(queue)},
        }
    # Left alone, Celery encrypts without checking whom it talks to. The address may still name its own ssl_ options.
    checks = {
        "rediss": {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True},
        "amqps": {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": None},  # None: the address's host.
    }
    return {
        "broker_url": url,
        "broker_use_ssl": checks.get(url.partition("://")[0].lower(), False),
        "broker_transport_options": {"socket_connect_timeout": 2, "max_retries": 0},
    }


def mail() -> dict[str, Any]:
    """How to reach the mail server. A password is never sent unencrypted."""
    try:
        url = urlsplit(os.environ.get("CALIBRATER_EMAIL_URL") or "smtp://")
        port, implicit = url.port, {"smtp": False, "smtps": True}[url.scheme]
    except (KeyError, ValueError):
        raise Refusal(
            "CALIBRATER_EMAIL_URL cannot be read. Write smtp://USER:PASSWORD@HOST:587, its password percent-encoded."
        ) from None
    return {
        "host": url.hostname or "",
        "port": port or (465 if implicit else 587 if url.username else 25),
        "login": (unquote(url.username or ""), unquote(url.password or "")),
        "tls": (implicit, bool(url.username) and not implicit),
    }


def _make_private(*paths: Path) -> None:
    """The home folder may have been there before, and be open to all. So what is kept in it is closed by itself."""
    for path in paths:
        with suppress(OSError):  # It is not there, or it is someone else's.
            path.chmod(path.stat().st_mode & 0o700)

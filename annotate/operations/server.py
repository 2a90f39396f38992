"""The web server and its workers, and what is checked before they start."""

import gc
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from ipaddress import ip_address
from typing import Any, NoReturn
from urllib.parse import urlsplit

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import InterfaceError, OperationalError, connection, connections
from django.http.request import split_domain_port
from django.urls import get_resolver

from annotate.jobs.actions import sweep
from annotate.jobs.models import Lane
from annotate.jobs.schedule import start_due
from annotate.jobs.work import beat, hand_back_running_jobs
from annotate.operations.backups import clear_abandoned_copies
from annotate.refusals import Refusal

log = logging.getLogger(__name__)

MAX_UPLOAD_BYTES = 5 * 2**30
LOOPBACK = ("127.0.0.1", "localhost", "::1")
BROKER_PORTS = {"redis": 6379, "rediss": 6379, "amqp": 5672, "amqps": 5671, "pyamqp": 5672}


def run_server(host: str, port: int, announce: Callable[[str], None], *, workers: bool = True) -> None:
    """One process, until SIGTERM or Ctrl-C. Calls `announce` with the address once it is listening."""
    from waitress.server import create_server

    listener = _listen(host, port, announce)
    server = create_server(
        _application(host),
        sockets=[listener],
        threads=8,
        ident="calibrater",
        connection_limit=1000,
        recv_bytes=1 << 18,  # The default reads an upload 8 kB at a time.
        asyncore_use_poll=True,
        max_request_body_size=MAX_UPLOAD_BYTES,
        clear_untrusted_proxy_headers=not settings.PUBLIC_URL,
    )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with worker_processes(Lane.values if workers else []):
        server.run()


def run_server_processes(host: str, port: int, announce: Callable[[str], None], processes: int) -> None:
    """Several processes, under gunicorn."""
    try:
        from gunicorn.app.base import BaseApplication
    except ImportError as error:
        raise Refusal("--processes needs gunicorn. Install calibrater with its `server` extra.") from error

    options = {"bind": f"fd://{_listen(host, port, announce).detach()}", "workers": processes, "threads": 4}
    application = _application(host)
    connections.close_all()  # A connection must not cross a fork.

    class Gunicorn(BaseApplication):
        def load_config(self) -> None:
            for name, value in (options | {"loglevel": "warning", "control_socket_disable": True}).items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            return application

    Gunicorn().run()


def _listen(host: str, port: int, announce: Callable[[str], None]) -> socket.socket:
    family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise Refusal(f"Cannot listen on {shown}:{port} ({error.strerror}). Choose another with --port.") from error
    announce(settings.PUBLIC_URL or f"http://{shown}:{listener.getsockname()[1]}")
    return listener


def _application(host: str) -> Any:
    get_resolver().check()  # Loads every view now, before the workers compete for the processor.
    application: Any = get_wsgi_application()
    if host not in LOOPBACK and not settings.PUBLIC_URL:
        settings.ALLOWED_HOSTS = ["*"]  # Django's list cannot say "any IP address", so the check is made before it.
        application = only_by_address_or({"localhost", host.lower(), socket.gethostname().lower()}, application)
    gc.freeze()  # Spares every later collection a walk over Django itself.
    return application


def only_by_address_or(names: set[str], application: Any) -> Any:
    """Anyone can point a name of theirs at this machine, and so have a visitor's browser read it for them."""

    def checked(environ: dict[str, Any], start_response: Any) -> Any:
        name, _ = split_domain_port(environ.get("HTTP_HOST", "localhost"))
        try:
            if name not in names:
                ip_address(name.strip("[]"))
        except ValueError:
            start_response("400 Bad Request", [("Content-Type", "text/plain; charset=utf-8")])
            return [b"This server does not know itself by that name. Its operator can set CALIBRATER_URL."]
        return application(environ, start_response)

    return checked


def run_worker(lane: str, concurrency: int) -> None:
    from celery.worker import WorkController

    from annotate.jobs.broker import app

    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: threading.Thread(target=_stop_now).start())
    threading.Thread(target=_sweep_for_ever, args=[lane], daemon=True).start()
    options = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
    WorkController(app=app, pool_cls="threads", concurrency=concurrency, queues=[lane], **options).start()
    # Celery returns quietly from an error that it cannot get over, and a supervisor would take that for success.
    _stop_now(status=1)


def stop_with_parent() -> None:
    """The parent holds our standard input open, so it closes even when the parent is killed outright."""

    def watch() -> None:
        sys.stdin.buffer.read()
        _stop_now()

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def worker_processes(lanes: list[str]) -> Iterator[None]:
    """Keeps a worker process alive for each lane."""
    children, stopping = {lane: _spawn(lane) for lane in lanes}, threading.Event()

    def replace_the_dead() -> None:
        while not stopping.wait(1):
            for lane, child in children.items():
                if child.poll() is not None:
                    log.warning("worker stopped; starting another", extra={"lane": lane, "status": child.returncode})
                    children[lane] = _spawn(lane)

    supervisor = threading.Thread(target=replace_the_dead, daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        stopping.set()
        supervisor.join()
        for child in children.values():
            child.terminate()
        for child in children.values():
            child.communicate()


def _spawn(lane: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", "annotate", "worker", "--lane", lane, "--stop-with-parent"]
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True)
    if hasattr(os, "setpriority"):  # Raters wait on the web server; nobody waits on a job's milliseconds.
        os.setpriority(os.PRIO_PROCESS, child.pid, min(19, os.getpriority(os.PRIO_PROCESS, 0) + 5))
    return child


def _sweep_for_ever(lane: str) -> NoReturn:
    while True:
        try:
            beat(lane)
            sweep()
            start_due(lane)
            clear_abandoned_copies()
        except (OperationalError, InterfaceError):
            log.warning("the sweeper cannot reach the database; it will try again")
            connection.close()
        except Exception:  # Nothing else would bring a dead worker's job back.
            log.exception("the sweeper failed; it will try again")
        time.sleep(min(settings.JOB_LEASE_SECONDS / 6, max(settings.SCHEDULE_SECONDS, 0.5)))


def _stop_now(status: int = 0) -> NoReturn:
    # Jobs are safe to run again, so handing them back beats making a deployment wait for hours of scoring.
    try:
        hand_back_running_jobs()
    finally:
        os._exit(status)


def refuse_unsound_settings() -> None:
    public = urlsplit(settings.PUBLIC_URL)
    if settings.PUBLIC_URL and (public.scheme not in ("http", "https") or not public.hostname or public.path):
        raise Refusal("CALIBRATER_URL is not a bare address. Write it like https://calibrater.example.org")
    if len(settings.SECRET_KEY) < 32:
        remedy = "python -c 'import secrets; print(secrets.token_urlsafe(50))'"
        raise Refusal(f"The secret key is short enough to guess. Set CALIBRATER_SECRET_KEY to the output of: {remedy}")
    if "://" not in settings.BROKER["broker_url"]:
        raise Refusal("CELERY_BROKER_URL is not an address. Write it like redis://HOST:6379/0, or unset it.")
    if settings.SINGLE_SIGN_ON["issuer"] and not (find_spec("authlib") and find_spec("requests")):
        raise Refusal("Single sign-on needs the server extra. In a checkout, run: pip install '.[server]'")


def warnings(host: str = "localhost") -> Iterator[str]:
    """Each names its fix."""
    broker = urlsplit(settings.BROKER["broker_url"])
    if settings.DEBUG:
        yield "Error pages show settings and users' text. Unset CALIBRATER_DEBUG."
    if host not in LOOPBACK and not settings.PUBLIC_URL.startswith("https://"):
        yield "Passwords and transcripts cross the network unencrypted. Use a TLS proxy, and set CALIBRATER_URL."
    if broker.scheme in BROKER_PORTS:
        if not _accepts(broker.hostname or "localhost", broker.port or BROKER_PORTS[broker.scheme]):
            yield f"The broker at {broker.hostname} does not answer, so jobs wait. Start it, or fix CELERY_BROKER_URL."
        if connection.vendor != "sqlite" and not os.environ.get("CALIBRATER_SECRET_KEY"):
            yield "This machine made its own secret key. With several, give all the same CALIBRATER_SECRET_KEY."
    if shutil.disk_usage(settings.HOME).free < 200 * 2**20:
        yield f"Under 200 MB are free in {settings.HOME}. Make room, or move CALIBRATER_HOME."


def _accepts(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=2).close()
    except OSError:
        return False
    return True

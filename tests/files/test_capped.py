import os
import socket
import subprocess
import sys
import threading

import pytest

from annotate.files import capped
from annotate.files.capped import Callback, read_capped
from annotate.files.source import MB
from annotate.refusals import BadFile


@pytest.fixture
def _beside_other_threads():
    """As in a worker, where a reader is started and kept, not forked."""
    done = threading.Event()
    threading.Thread(target=done.wait).start()
    yield
    done.set()


@pytest.mark.parametrize(
    ("code", "cap"),
    [
        ("bytearray(10**9)", "100 MB of memory"),
        ("import os; os.abort()", "100 MB of memory"),
        ("import re; re.match('(a*)*b', 'a' * 99)", "1 seconds"),
        ("import tempfile; tempfile.TemporaryFile().write(bytes(2 * 10**6))", "1 MB of disk"),
    ],
)
def test_a_blown_cap_is_a_refusal(code, cap, monkeypatch):
    for name, value in {"MEMORY": 100 * MB, "SECONDS": 0.6, "DISK": MB}.items():
        monkeypatch.setattr(capped, name, value)
    with pytest.raises(BadFile, match=f"a.csv: reading it takes over {cap}"):
        read_capped("a.csv", 1, exec, code, {})


def test_a_lower_limit_of_the_machines_is_not_blamed_on_the_file():
    code = """
import resource
from annotate.files.capped import read_capped
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
read_capped("a.csv", 1, exec, "import tempfile; tempfile.TemporaryFile().write(bytes(10**6))", {})
"""
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert said.splitlines()[-1].endswith("File too large")


@pytest.mark.usefixtures("_beside_other_threads")
def test_a_worker_reuses_its_reader_and_replaces_one_that_has_died():
    first = read_capped("a", 1, os.getpid)
    assert first == read_capped("a", 1, os.getpid) != os.getpid()
    os.kill(first, 9)
    os.waitid(os.P_PID, first, os.WEXITED | os.WNOWAIT)
    assert read_capped("a", 1, os.getpid) != first


@pytest.mark.skipif(sys.platform != "linux", reason="Only there is a reader forked.")
def test_a_reader_that_was_forked_ahead_serves_a_worker_and_ends_with_it():
    code = """
import os, threading
from annotate.files.capped import read_capped, start_a_reader
start_a_reader()
[forked] = open(f"/proc/self/task/{os.getpid()}/children").read().split()
threading.Thread(target=threading.Event().wait, daemon=True).start()
assert [read_capped("a", 1, os.getpid) for _ in "12"] == [int(forked)] * 2
"""
    theirs, ours = socket.socketpair()
    with ours:
        with theirs:
            subprocess.run([sys.executable, "-c", code], check=True, pass_fds=[theirs.fileno()])
        ours.settimeout(30)
        assert ours.recv(1) == b""  # Nobody is left who holds the other end.


def test_a_callback_runs_in_the_caller_and_its_error_ends_the_reader():
    def cancelled():
        raise KeyboardInterrupt

    assert read_capped("a", 1, Callback(os.getpid)) == os.getpid()
    with pytest.raises(KeyboardInterrupt):
        read_capped("a", 1, Callback(cancelled))
    assert read_capped("a", 1, abs, -1) == 1


def test_a_fault_in_reading_is_not_blamed_on_the_file():
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        read_capped("a", 1, divmod, 1, 0)

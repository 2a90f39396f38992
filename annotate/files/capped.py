"""Reading a file in another process, under caps on memory, time and disk.

A few hundred bytes can stand for gigabytes, and a native parser that runs out of memory aborts its whole process.
"""

import copyreg
import faulthandler
import gc
import itertools
import os
import pickle
import resource
import select
import signal
import socket
import sqlite3
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from queue import Empty, Full, LifoQueue
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from annotate.files.source import MB
from annotate.refusals import BadFile, Refusal

T = TypeVar("T")

MEMORY = 2_000 * MB
SECONDS, SECONDS_A_MB, MOST_SECONDS = 30, 10, 7_200  # Of processor time, so that a busy machine refuses nothing.
DISK, DISK_A_BYTE = 2_000 * MB, 100
_BLOATED = 200 * MB
_SERVE = "from annotate.files.capped import serve; serve(0)"
_SMALLER = "Look for a cell or value that is repeated or very long. Otherwise split it, or save it as plain CSV."
_OUT_OF_MEMORY = (signal.SIGABRT, signal.SIGKILL, signal.SIGSEGV, signal.SIGBUS)

copyreg.pickle(BadFile, lambda refusal: (BadFile, (refusal.problems, refusal.total)))


class Caps(NamedTuple):
    memory: int
    seconds: float
    disk: int

    def blown_by(self, ending: int) -> str | None:
        """From the signal that ended the reader."""
        if ending in (signal.SIGPROF, signal.SIGALRM):
            return f"{self.seconds:,.0f} seconds"
        if ending == signal.SIGXFSZ:
            return f"{self.disk // MB:,} MB of disk"
        return f"{self.memory // MB:,} MB of memory" if ending in _OUT_OF_MEMORY else None


def read_capped(
    name: str,
    size: int,
    read: Callable[..., T],
    *arguments: Any,
    setup: str = "",
    remedy: str = _SMALLER,
    memory: int = 0,
) -> T:
    """Returns read(*arguments), or refuses the file of that name and size for the cap that it blew.

    All of them cross by pickle. `setup` names a function that must be called before they can be loaded.
    """
    caps = Caps(memory or MEMORY, min(SECONDS + SECONDS_A_MB * size / MB, MOST_SECONDS), DISK + DISK_A_BYTE * size)
    call, reader, reusable = pickle.dumps((Path.cwd(), read, arguments)), _Reader.take(), False
    try:
        error, result, reusable = reader.ask(setup, caps, call)
    finally:
        ending = reader.put_back() if reusable else reader.end()
    if isinstance(error, EOFError) and (cap := caps.blown_by(ending)):
        raise BadFile.at(name, None, f"reading it takes over {cap}", remedy)
    if error:
        raise error
    return result


def start_a_reader() -> None:
    """For a process that is about to start its threads, and holds no connection or lock. A fork then costs nothing."""
    if _has_one_thread():
        _Reader(lasting=True).put_back()


def is_capped() -> bool:
    return _to_caller is not None


class Callback:
    """A function that runs in the process that made this, from wherever it is called: one that needs its database."""

    _made: WeakValueDictionary[int, "Callback"] = WeakValueDictionary()
    _numbers = itertools.count()

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.number = function, next(self._numbers)
        self._made[self.number] = self

    def __getstate__(self) -> dict[str, int]:
        return {"number": self.number}

    def __call__(self, *arguments: Any) -> Any:
        if not _to_caller:
            return self._made[self.number].function(*arguments)
        _to_caller.send((self.number, arguments))
        return _to_caller.receive()


class _Line:
    def __init__(self, end: socket.socket) -> None:
        self._end, self._incoming = end, end.makefile("rb")

    def send(self, message: Any) -> None:
        self._end.sendall(pickle.dumps(message))

    def receive(self) -> Any:
        return pickle.load(self._incoming)

    def is_closed(self) -> bool:
        """Only while nothing is due from the other end."""
        waiting = select.poll()
        waiting.register(self._end, select.POLLIN)
        return bool(waiting.poll(0))

    def close(self) -> None:
        self._incoming.close()
        self._end.close()


_to_caller: _Line | None = None  # Set only in a reader.


class _Reader:
    """The caller's hold on a reading process. That ends on finding its line closed, or at its caps."""

    _idle: LifoQueue["_Reader"] = LifoQueue(2)  # Starting one takes longer than reading most files.

    def __init__(self, lasting: bool = False) -> None:
        ours, theirs = socket.socketpair()
        self._line, self._started = _Line(ours), None
        with theirs:
            if not _has_one_thread():
                environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
                command = [sys.executable, "-P", "-c", _SERVE]
                self._started = subprocess.Popen(command, stdin=theirs.fileno(), env=environment)
            self._pid = self._started.pid if self._started else os.fork()
            if not self._pid:
                try:
                    self._line.close()
                    serve(theirs.fileno())
                finally:
                    os._exit(1)
        self._is_lasting = lasting or bool(self._started)  # A fork holds on to its parent's files and locks.

    @classmethod
    def take(cls) -> "_Reader":
        with suppress(Empty):
            while (reader := cls._idle.get_nowait())._line.is_closed():
                reader.end()
            return reader
        return cls()

    def ask(self, *request: Any) -> tuple[Exception | None, Any, bool]:
        """An error or a result, and whether the reader can be used again. EOFError says that it has ended."""
        while True:
            try:
                self._line.send(request)
                number, content = self._line.receive()
            except (EOFError, ConnectionError, pickle.UnpicklingError):
                return EOFError("The process that reads files stopped."), None, False
            if number is None:
                return content
            request = Callback._made[number](*content)

    def put_back(self) -> int:
        with suppress(Full):
            if self._is_lasting:
                self._idle.put_nowait(self)
                return 0
        return self.end()

    def end(self) -> int:
        """Returns the signal that ended it, or 0."""
        self._line.close()
        if self._started:
            self._started.kill()
            return max(0, -self._started.wait())
        os.kill(self._pid, signal.SIGKILL)
        return max(0, -os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1]))


def _has_one_thread() -> bool:
    """Only then is a fork safe. It spares a command the second that a new interpreter takes."""
    return sys.platform == "linux" and len(list(Path("/proc/self/task").iterdir())) == 1


def serve(descriptor: int) -> None:
    """A reader's whole life."""
    global _to_caller
    _to_caller = line = _Line(socket.socket(fileno=descriptor))
    faulthandler.disable()
    gc.set_threshold(100_000)  # Rows hold no cycles, and at the default a third of the time goes on looking for some.
    for meant_for_the_caller in (signal.SIGINT, signal.SIGTERM):
        signal.signal(meant_for_the_caller, signal.SIG_IGN)
    for deadly in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(deadly, signal.SIG_DFL)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    _limit(resource.RLIMIT_CORE, 0)
    os.environ["RUST_BACKTRACE"] = "0"  # Writing one with no memory left can hang.
    with suppress(OSError):  # On a machine that has less memory than the cap, this is the process to go.
        Path("/proc/self/oom_score_adj").write_text("1000")
    with suppress(EOFError, ConnectionError):
        while True:
            _answer(line, *line.receive())


def _answer(line: _Line, setup: str, caps: Caps, call: bytes) -> None:
    try:
        if setup:
            resolve_name(setup)()
        folder, read, arguments = pickle.loads(call)
        os.chdir(folder)
        if size := _memory_in_use():
            _limit(resource.RLIMIT_AS, size + caps.memory)
        _limit(resource.RLIMIT_FSIZE, caps.disk)
        # Under a lower limit of the machine's the file is not at fault, so the write fails as on a full disk.
        is_ours = resource.getrlimit(resource.RLIMIT_FSIZE)[0] == caps.disk
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_ours else signal.SIG_IGN)
        _set_timers(caps.seconds)
        result = read(*arguments)
        line.send((None, (None, result, _memory_in_use() < size + _BLOATED)))
    except (Refusal, OSError, sqlite3.OperationalError) as error:
        line.send((None, (error, None, False)))
    except MemoryError:
        signal.raise_signal(signal.SIGKILL)
    except Exception:  # noqa: BLE001
        line.send((None, (RuntimeError(traceback.format_exc()), None, False)))
    except BaseException:  # noqa: BLE001  (Native code that is denied memory panics.)
        signal.raise_signal(signal.SIGKILL)
    _set_timers(0)
    _limit(resource.RLIMIT_AS, sys.maxsize)


def _set_timers(seconds: float) -> None:
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, 20 * seconds)  # For one that hangs, and so uses no processor.


def _limit(what: int, most: int) -> None:
    _, hard = resource.getrlimit(what)
    resource.setrlimit(what, (most if hard == resource.RLIM_INFINITY else min(most, hard), hard))


def _memory_in_use() -> int:
    """0 outside Linux, where no cap on memory is enforced."""
    if sys.platform != "linux":
        return 0
    return int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()

"""Temporary folders. They hold whole copies of people's data, so those of a killed process are cleared by the next."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from filelock import BaseFileLock

PREFIX = ".calibrater-scratch-"


class ScratchFolder:
    """Lasts for a `with` block, or else for as long as this object."""

    def __init__(self, parent: Path | None = None) -> None:
        clear_abandoned(parent)
        # Another process may be clearing it just as it is removed.
        self._outer = tempfile.TemporaryDirectory(dir=parent, prefix=PREFIX, ignore_cleanup_errors=True)
        self._lock = _lock_of(Path(self._outer.name))
        self._lock.acquire()
        # Made only now, so that nobody takes a folder that is not yet locked for an abandoned one.
        self.path = Path(self._outer.name) / "work"
        self.path.mkdir()

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *exception: object) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self._lock.release()
        self._outer.cleanup()


def clear_abandoned(parent: Path | None = None) -> None:
    """The system frees a lock however its process ends, so a free lock means that nobody is coming back."""
    for outer in (parent or Path(tempfile.gettempdir())).glob(f"{PREFIX}*"):
        with suppress(OSError):  # It is in use, or someone else's.
            if not outer.is_symlink() and (outer / "work").is_dir():
                with _lock_of(outer).acquire(timeout=0):
                    shutil.rmtree(outer)


def _lock_of(outer: Path) -> "BaseFileLock":
    from filelock import FileLock  # Slow to load, and `gate` mostly writes no file.

    return FileLock(outer / "lock", thread_local=False)

"""Writing a file or a folder so that nobody sees half of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from annotate.kit.scratch import ScratchFolder


@contextmanager
def draft_of(target: Path) -> Iterator[Path]:
    """A path at which to make a file or a folder. It takes the target's place, unless the block raises.

    A link is followed. A pipe or a device is its own draft, and a folder that holds anything is never replaced.
    """
    if target.exists() and not (target.is_file() or target.is_dir()):
        yield target
        return
    target = target.resolve()
    with ScratchFolder(target.parent) as folder:
        yield (draft := folder / target.name)
        if draft.is_file():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        draft.replace(target)

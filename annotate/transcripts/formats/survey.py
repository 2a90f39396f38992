"""For a file whose first record cannot be read until its last has been seen."""

import pickle
from collections.abc import Callable

from annotate.files.source import Row
from annotate.kit.scratch import ScratchFolder
from annotate.transcripts.formats.records import Fields, Rows


def surveyed(rows: Rows, look: Callable[[Fields], None], findings: Callable[[], Fields]) -> Rows:
    """Shows `look` every record, and then gives each with the findings added. They wait on disk meanwhile."""
    with ScratchFolder() as folder, (folder / "rows").open("w+b") as spool:
        count = 0
        for row in rows:
            if isinstance(row, Row):
                look(row.fields)
            pickle.dump(row, spool)
            count += 1
        spool.seek(0)
        found = findings()
        for row in (pickle.load(spool) for _ in range(count)):
            yield Row(row.line, row.fields | found) if isinstance(row, Row) else row

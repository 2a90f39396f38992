"""Taking deleted words out of SQLite's search index. FTS5 only marks them, and drops them when it merges everything."""

from collections.abc import Iterator

from django.db import connection

from annotate.kit.database import Pacer, fetch

PAGES_A_STEP = 200
MOST_LEVELS = 1000  # SQLite 3.40 adds two with each such merge, and calls an index with over 2,000 corrupt.


def sweep_search_index() -> None:
    """In short transactions, and only if something was deleted. If this is cut short, the next call does it."""
    [(deleted, swept)] = fetch("SELECT deleted, swept FROM transcripts_search_sweep")
    if deleted == swept:
        return
    pacer = Pacer()
    with pacer.transaction():
        _order("merge", -1)  # Starts a merge of every segment.
        merging = _merging_by_level()
        # Only a merge into the last level drops the marks. A small index may not get one, and is quickly made anew.
        if not (is_going := 2 <= len(merging) < MOST_LEVELS and merging[-2] > 0):
            _order("rebuild")
    while is_going:
        with pacer.transaction():
            is_going = _order("merge", PAGES_A_STEP)
    connection.cursor().execute("UPDATE transcripts_search_sweep SET swept = max(swept, %s)", [deleted])


def _order(command: str, argument: int | None = None) -> bool:
    """Whether it found work to do."""
    before = connection.connection.total_changes
    statement = "INSERT INTO transcripts_search (transcripts_search, rank) VALUES (%s, %s)"
    connection.cursor().execute(statement, [command, argument])
    return connection.connection.total_changes - before > 1


def _merging_by_level() -> list[int]:
    """How many segments of each level are being merged. FTS5's manual has this under "Structure Record Format"."""
    [(record,)] = fetch("SELECT block FROM transcripts_search_data WHERE id = 10")
    numbers, merging = _varints(record[4:]), []
    levels, _, _ = next(numbers), next(numbers), next(numbers)
    for _ in range(levels):
        merging.append(next(numbers))
        for _ in range(3 * next(numbers)):
            next(numbers)
    return merging


def _varints(packed: bytes) -> Iterator[int]:
    number = 0
    for byte in packed:
        number = number << 7 | byte & 127
        if byte < 128:
            yield number
            number = 0

"""A file's own first rows, as its preview shows them: a column for each name, and for each path into a value."""

from collections.abc import Mapping, Sequence
from itertools import islice

from annotate.files.paths import flattened
from annotate.files.source import Row, Source
from annotate.files.spelling import label, storable
from annotate.transcripts.conversation import mask_text
from calibration.transfer.imports.findings import FileColumn

ROWS, COLUMNS, CHARACTERS = 5, 400, 90
_LONGEST_NAME = 1000  # That a mapping can hold.


def columns_of(source: Source, rows: Sequence[Row], taken: Mapping[str, str], mask: bool) -> list[FileColumn]:
    def shown(value: object) -> str:
        text = label(value)[: 10 * CHARACTERS]
        text = storable(mask_text(text) if mask else text)
        return text if len(text) <= CHARACTERS else f"{text[:CHARACTERS]}…"

    flat = [flattened(row.fields) for row in rows]
    names = dict.fromkeys(name for fields in flat for name in fields if 0 < len(name) <= _LONGEST_NAME)
    if len(names) > COLUMNS:
        source.note(f"The preview shows the first {COLUMNS} columns. All were read.")
    return [
        FileColumn(
            name=name,
            caption="" if (caption := source.captions.get(name, name)) == name else caption[:200],
            meaning=taken.get(name, ""),
            cells=[shown(fields.get(name)) for fields in flat[:ROWS]],
        )
        for name in islice(names, COLUMNS)
    ]

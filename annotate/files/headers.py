"""Which of a table's first rows are its header, and what they call each column."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import zip_longest

from annotate.files.source import Source
from annotate.files.spelling import key, label, quoted

Cells = tuple[int, list[str]]  # A line's number and its cells.

HEADER_WITHIN = 30
MAX_COLUMNS = 5_000
UNNAMED = "column "
_FILLER = re.compile(r'\{"ImportId":.*\}|\s*(:?-{3,}:?\s*)?')  # Qualtrics's third row, or Markdown's rule.
_SUBHEADINGS = {"Response", "Open-Ended Response"}  # SurveyMonkey's second row.


def read_header(source: Source, opening: list[Cells], expected: Collection[str]) -> slice:
    """Names the source's columns. Returns which of the rows are the header."""
    rows = [cells for _, cells in opening]
    position = _header_position(rows, expected)
    if position and _has_captions(rows[position - 1 :]):
        position -= 1
    line, end = opening[position][0], position + 1
    if position:
        source.note(f"The header is on line {line}. What stands above it was ignored.")
    source.columns = _column_names(source, line, rows[position], rows[position - 1] if position else [])
    if _has_captions(rows[position:]):
        captions = zip(source.columns, map(label, rows[end]), strict=False)
        source.captions = {name: caption for name, caption in captions if caption and key(caption) != key(name)}
        source.note(f"Line {opening[end][0]} describes the columns, and was not read as data.")
        end += 1
    return slice(position, end + (end < len(rows) and _is_filler(rows[end])))


def known_names(cells: Sequence[str], expected: Collection[str]) -> int:
    return len({name for cell in cells if len(cell) <= 200 and (name := key(cell)) in expected})


def _header_position(rows: list[list[str]], expected: Collection[str]) -> int:
    widths = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    # Below a row that fills the table's width, "user" and "assistant" are speakers, not the names of columns.
    fullest, others = widths.index(max(widths)) if max(widths) > 2 else len(rows), set(expected) - {"user", "assistant"}
    known = [known_names(cells, expected if row <= fullest else others) for row, cells in enumerate(rows)]
    if max(known) >= 2:
        return known.index(max(known))
    # With little to recognise, it is no lower than the first of the fullest rows.
    candidates = range(widths.index(max(widths)) + 1)
    return max(candidates, key=lambda row: (known[row], widths[row] >= max(2, max(widths) - 1)))


def _has_captions(rows: list[list[str]]) -> bool:
    """Whether the second row spells out the first's names, as a survey's does with its questions."""
    header, *rest = rows
    if not rest or rest[0] == header or any(cell.strip().isdigit() for cell in rest[0]):
        return False
    echoes = [_echoes(header, cells) for cells in rest if cells not in (header, rest[0])]
    return (
        (len(rest) > 1 and rest[1][0].startswith('{"ImportId":'))
        or (not rest[0][0].strip() and key(header[0]) == "respondentid" and not _SUBHEADINGS.isdisjoint(rest[0]))
        or (_echoes(header, rest[0]) >= 2 and not any(echoes))  # Ticked boxes repeat their column's name in any row.
    )


def _echoes(header: list[str], cells: list[str]) -> int:
    pairs = zip(header, cells, strict=False)
    return sum(len(cell) <= 200 and key(cell) == key(name) != "" for name, cell in pairs)


def _is_filler(cells: list[str]) -> bool:
    return all(map(_FILLER.fullmatch, cells))


def _column_names(source: Source, line: int, header: list[str], above: list[str]) -> list[str]:
    """Names that repeat are told apart by the headings that span them in the row above."""
    if len(header) > MAX_COLUMNS:
        raise source.refusal(line, f"it has over {MAX_COLUMNS:,} columns", "Give one value a row.")
    names = [label(cell) or f"{UNNAMED}{position}" for position, cell in enumerate(header, 1)]
    counts = Counter(map(str.casefold, names))
    headings: list[str] = []
    for _, cell in zip_longest(names, above):
        headings.append(label(cell) or (headings[-1] if headings else ""))
    spanned = [
        f"{heading} {name}".strip() if counts[name.casefold()] > 1 else name
        for name, heading in zip(names, headings, strict=False)
    ]
    seen = set()
    for name, full in zip(names, spanned, strict=True):
        if full.casefold() in seen:
            raise source.refusal(line, f"two columns are named {quoted(name)}", "Rename or remove one.")
        seen.add(full.casefold())
    return spanned

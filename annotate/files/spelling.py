"""One spelling for names and numbers that people type in many ways."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

MAX_NAME = 100
MAX_ID = 200
MAX_NESTING = 100

_SURROGATE = re.compile("[\ud800-\udfff]")
_SEPARATORS = re.compile(r"[\W_]+")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[,.]\d{3}")
_DECIMAL = re.compile(r"[-+]?\d+([,.])\d+")
# With both marks, or with spaces, it is plain which is the decimal one.
_GROUPED = re.compile(r"[-+]?\d{1,3}(?:([,.])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+|([ '’])\d{3}(?:\2\d{3})*(?:[.,]\d+)?)")
_ROUNDED_ID = re.compile(r"\d([.,]\d+)?[eE]\+\d\d")


class Unreadable(Exception):
    """One record cannot be used. Whoever knows its file and line turns this into a Problem."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}. {remedy}")
        self.cause, self.remedy = cause, remedy


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """What `Conversation ID`, `conversation_id` and `conversationId` have in common."""
    return _SEPARATORS.sub("", unicodedata.normalize("NFKC", name)).casefold()


def label(value: Any) -> str:
    """A cell or JSON value as a short text, with no surrounding space and with accents composed."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e15 else repr(value)
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def as_text(value: Any) -> str:
    """Text stays exactly as it is."""
    return value if isinstance(value, str) else label(value)


def quoted(value: Any) -> str:
    text = as_text(value)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def read_name(value: Any, what: str, longest: int = MAX_NAME) -> str:
    name = label(value)
    if isinstance(value, (dict, list)):
        raise Unreadable(f"the {what} is {quoted(value)}, which is not text", "Give it as text.")
    if len(name) > longest:
        raise Unreadable(f"the {what} {quoted(name)} is over {longest} characters", "Shorten it.")
    return name


def read_id(value: Any) -> str:
    name = read_name(value, "id", MAX_ID)
    if "+" in name and _ROUNDED_ID.fullmatch(name):
        raise Unreadable(
            f"the id {name} is a long number that a spreadsheet has rounded, so its last digits are lost",
            "Go back to the original file, and open its id column as text.",
        )
    return name


def read_number(value: Any, decimal_comma: bool = False) -> float:
    """A finite number. `1,234` is read only where the table's commas are decimal, and `1.234` where they are not."""
    text = label(value)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1] or grouped[2], "")
    if not _NUMBER.fullmatch(text) or not math.isfinite(number := float(text.replace(",", "."))):
        raise Unreadable(f"{quoted(text)} is not a number", "Write a number, or leave it empty.")
    mark, name = (".", "point") if decimal_comma else (",", "comma")
    if mark in text and isinstance(value, str) and _THOUSANDS.fullmatch(text):
        raise Unreadable(
            f"the {name} in {text} may mark decimals or thousands",
            f"Write {text.translate({ord(','): '.', ord('.'): ','})} or {text.replace(mark, '')}.",
        )
    return number


def plain_numbers(cells: Sequence[Any], decimal_comma: bool) -> list[float | None]:
    """The cells that are numbers as a program writes them. None for each that it takes `read_number` to tell."""
    signs = "0123456789-+eE" + ".,"[decimal_comma]
    try:
        if "".join(cells).encode().translate(None, signs.encode()):
            raise ValueError("not all are numbers")
        texts = [cell.replace(",", ".") for cell in cells] if decimal_comma else cells
        numbers = [float(text) if text else None for text in texts]
    except (TypeError, ValueError):
        numbers = [_plain_number(cell, signs) for cell in cells]
    return numbers if math.isfinite(sum(filter(None, numbers))) else [None] * len(cells)


def _plain_number(cell: Any, signs: str) -> float | None:
    try:
        if type(cell) is str:
            return None if cell.strip(signs) else float(cell.replace(",", "."))
        return cell + 0.0 if type(cell) in (float, int) else None
    except (ValueError, OverflowError):
        return None


def has_decimal_commas(cells: Iterable[str], usually: bool) -> bool:
    """As a table's numbers show. If none can tell, and none has a point, as is usual with its separator."""
    numbers = [match for cell in cells if (match := _DECIMAL.fullmatch(cell.strip()))]
    if marks := {number[1] for number in numbers if not _THOUSANDS.fullmatch(number[0])}:
        return marks == {","}
    return usually and all(number[1] == "," for number in numbers)


def read_count(value: Any, what: str) -> int | None:
    """A whole number from 0, or None for an empty cell, however its tool writes one."""
    if (text := label(value)) in ("", "NA", "NaN", "NULL", "null"):
        return None
    if _NUMBER.fullmatch(plain := unicodedata.normalize("NFKC", text)) and not _THOUSANDS.fullmatch(plain):
        number = float(plain.replace(",", "."))
        if number.is_integer() and 0 <= number < 2**31:
            return int(number)
    raise Unreadable(f"the {what} is {quoted(text)}", "Write a whole number, or leave it empty.")


def storable(value: Any, depth: int = 0) -> Any:
    """The value without what a database rejects: NUL goes, half a surrogate pair becomes U+FFFD, NaN becomes null."""
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value.replace("\0", ""))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if depth > MAX_NESTING:
        raise Unreadable(f"it is nested over {MAX_NESTING} levels deep", "Flatten it.")
    if isinstance(value, list):
        return [storable(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {storable(name): storable(item, depth + 1) for name, item in value.items()}
    return value

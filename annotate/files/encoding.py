"""Which encoding a file is in, as chardet tells it."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from annotate.files.spelling import Unreadable

SAMPLE_BYTES = 200_000
_CHUNK = 1 << 20
# What Windows, macOS and Linux save. Rarer encodings would win on small files by chance.
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "utf-32-be", "utf-32-le"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
    *("big5hkscs", "euc_jis_2004", "gb18030", "iso2022_jp_2", "iso8859-2", "koi8-r", "mac-roman"),
]
# chardet is unsure below this confidence, or when another reading scores this share of the best.
_FAINT, _CLOSE = 0.025, 0.95
_WORD = re.compile(rb"[A-Za-z\x80-\xff]+")


class Guess(NamedTuple):
    encoding: str
    doubtful: str = ""  # If it is unsure: a word, as read, that another likely encoding reads otherwise.


def guess_encoding(path: Path) -> Guess:
    import chardet

    sample = _sample(path)
    best, *others = chardet.detect_all(sample, ignore_threshold=True, compat_names=False, include_encodings=_ENCODINGS)
    if (encoding := best["encoding"]) is None:
        raise Unreadable("it is not text or a workbook", "Save it as CSV, JSON, JSON Lines or XLSX.")
    if encoding.startswith(("ascii", "utf")):
        return Guess("utf-8" if encoding == "ascii" else encoding)
    words = [word for word in _WORD.findall(sample) if not word.isascii()]
    if sum(word == word.decode(errors="ignore").encode() for word in words) > len(words) / 20:
        return Guess("utf-8")  # Any other reading garbles those words. This one is refused where the damage is.
    is_faint = best["confidence"] < _FAINT
    rivals = [each["encoding"] for each in others if is_faint or each["confidence"] > _CLOSE * best["confidence"]]
    for word in dict.fromkeys(words):
        # Curly quotes and é, which is all that much English text has, are the same in most of Windows's encodings.
        if _reads_otherwise(word, encoding, rivals) and _reads_otherwise(word, encoding, ["cp1250", "cp1252"]):
            return Guess(encoding, word.decode(encoding, "replace"))
    return Guess(encoding)


def _reads_otherwise(word: bytes, encoding: str, others: Iterable[str | None]) -> bool:
    return any(word.decode(other, "replace") != word.decode(encoding, "replace") for other in others if other)


def _sample(path: Path) -> bytes:
    """The lines that are not ASCII, however late they come, since only they tell. Or else the file's opening."""
    sample = b""
    with path.open("rb") as file:
        if b"\0" in (opening := file.read(SAMPLE_BYTES))[:100]:  # Wide characters, which lines would cut in two.
            return opening
        file.seek(0)
        while len(sample) <= SAMPLE_BYTES and (chunk := file.read(_CHUNK) + file.readline(_CHUNK)):
            if not chunk.isascii():
                sample += b"".join(line for line in chunk.splitlines(keepends=True) if not line.isascii())
    return sample or opening

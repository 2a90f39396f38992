"""A user's file, opened: unpacked if it is gzipped, and decoded. One that is too large is refused with its limit."""

import codecs
import gzip
import hashlib
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple

from annotate.files.spelling import Unreadable
from annotate.kit.scratch import ScratchFolder
from annotate.refusals import BadFile, Problem, Question

MB = 1_000_000
MAX_FILE_BYTES = 5_000 * MB  # After unpacking.
MAX_RECORD_CHARACTERS = 250 * MB  # One line, cell or JSON value, which is held in memory whole.
CHUNK = 1 << 20
_HEAD_CHARACTERS = 1 << 18

_SAMPLE = 1 << 16
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_CANDIDATES = ["cp1251", "cp1253", "cp1255", "cp1256", "koi8_r", "cp932", "euc_jp", "gb18030", "big5", "cp949"]
_CONTROLS = re.compile(rb"[\x01-\x08\x0e-\x19]")
_HIGH_RUNS = re.compile(rb"[\x80-\xff]+")
_UTF8_LETTERS = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}")


class Row(NamedTuple):
    """A table's row by column name, or a JSON object."""

    line: int
    fields: dict[str, Any]


@dataclass
class Source:
    path: Path
    name: str
    stated_encoding: str = ""
    sheet: str = ""
    notes: list[str] = field(default_factory=list)  # What was assumed or left out, for the user to check.
    questions: dict[str, Question] = field(default_factory=dict)  # The first of each kind.
    columns: list[str] = field(default_factory=list)  # A table's header, once it has been read.
    meanings: dict[str, str] = field(default_factory=dict)  # The column that was taken for each meaning.
    decimal_comma: bool = False
    packed_size: int = 0  # Of the gzip file that it came from.
    _reading: IO[bytes] | None = None

    def note(self, text: str) -> None:
        if text not in self.notes and len(self.notes) < 50:
            self.notes.append(text)

    def ask(self, kind: str, line: int | None, cause: str, remedy: str) -> None:
        """Reading goes on, so that a preview can show what would be stored."""
        self.questions.setdefault(kind, Question(self.name, line, cause, remedy, kind))

    def problem(self, line: int | None, error: Unreadable) -> Problem:
        return Problem(self.name, line, error.cause, error.remedy)

    def refusal(self, line: int | None, cause: str, remedy: str) -> BadFile:
        return BadFile.at(self.name, line, cause, remedy)

    @cached_property
    def size(self) -> int:
        return self.path.stat().st_size

    @property
    def plausible_size(self) -> int:
        """What its caps go by. Packing a file very small must not earn it more time."""
        return min(self.size, 10 * (self.packed_size or self.size))

    @property
    def bytes_read(self) -> int:
        return self.size if self._reading is None or self._reading.closed else self._reading.tell()

    @cached_property
    def signature(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(4)

    @cached_property
    def sha256(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @cached_property
    def members(self) -> list[zipfile.ZipInfo]:
        """What the file holds, if it is a ZIP."""
        if self.signature != b"PK\x03\x04":
            return []
        try:
            with zipfile.ZipFile(self.path) as archive:
                return archive.infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
            raise self.refusal(None, "it is a damaged ZIP file or workbook", "Save or download it again.") from error

    @cached_property
    def encoding(self) -> str:
        encoding = self.stated_encoding or detect_encoding(self.path, self.name)
        if not self.stated_encoding and not encoding.startswith("utf"):
            self.note(f"It is not UTF-8, and was read as {encoding}. If letters look wrong, name its encoding.")
        return encoding

    @cached_property
    def head(self) -> str:
        with self.text() as text:
            return text.read(_HEAD_CHARACTERS).lstrip("\ufeff").replace("\0", "")

    @contextmanager
    def text(self) -> Iterator[io.TextIOWrapper]:
        with self.path.open("rb", buffering=1 << 16) as self._reading:
            try:
                text = io.TextIOWrapper(self._reading, self.encoding, newline="")
            except LookupError as error:
                raise self.refusal(None, f"{self.encoding!r} is not an encoding", "Try utf-8 or cp1252.") from error
            try:
                yield text
            except UnicodeError as error:
                remedy = "Save it as UTF-8, or name its encoding (--encoding)."
                raise self.refusal(None, f"it is not valid {self.encoding} throughout", remedy) from error

    def lines(self) -> Iterator[str]:
        """Each line with its line end, whichever kind that is, and with no NUL or byte-order mark."""
        with self.text() as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD_CHARACTERS), ""), 1):
                if len(line) == MAX_RECORD_CHARACTERS:
                    raise self.record_too_long(number)
                yield line.removeprefix("\ufeff").replace("\0", "")

    def record_too_long(self, line: int | None) -> BadFile:
        cause = f"one record is over {MAX_RECORD_CHARACTERS // MB} MB"
        return self.refusal(line, cause, "Split it, or save the file as JSON Lines.")


@contextmanager
def open_source(path: Path, name: str = "", *, encoding: str = "", sheet: str = "") -> Iterator[Source]:
    name, packed_size = name or str(path), 0
    with ExitStack() as stack:
        try:
            if not path.is_file():  # A pipe can be read only once.
                path = _copy(stack.enter_context(path.open("rb")), name, stack)
            if Source(path, name).signature.startswith(b"\x1f\x8b"):
                packed_size = path.stat().st_size
                path = _copy(stack.enter_context(gzip.open(path)), name, stack)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise BadFile.at(name, None, "it is a damaged gzip file", "Pack or download it again.") from error
        except OSError as error:
            raise BadFile.at(name, None, f"it cannot be read ({error.strerror})", "Check the path.") from error
        source = Source(path, name, encoding, sheet, packed_size=packed_size)
        check_size(source.size, name)
        yield source


def check_size(size: int, name: str) -> None:
    if size > MAX_FILE_BYTES:
        raise BadFile.at(name, None, f"it holds over {MAX_FILE_BYTES // MB:,} MB", "Split it into several files.")


def _copy(stream: io.BufferedIOBase, name: str, stack: ExitStack) -> Path:
    path = stack.enter_context(ScratchFolder()) / "unpacked"
    with path.open("wb") as copy:
        while chunk := stream.read(CHUNK):
            copy.write(chunk)
            check_size(copy.tell(), name)
    return path


def detect_encoding(path: Path, name: str) -> str:
    with path.open("rb") as file:
        head = file.read(_SAMPLE)
    if wide := _wide_encoding(head):
        return wide
    if len(_CONTROLS.findall(head)) > 10 + len(head) / 50:
        raise BadFile.at(name, None, "it is not text or a workbook", "Save it as CSV, JSON, JSON Lines or XLSX.")
    if (damage := _first_damage(path)) is None:
        return "utf-8-sig"
    line, sample = damage
    if encoding := _legacy_encoding(sample):
        return encoding
    remedy = "Save the file as UTF-8, or name its encoding (--encoding)."
    raise BadFile.at(name, line, "this is not UTF-8, and its encoding cannot be told for certain", remedy)


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 8 and min(even, odd) < max(even, odd) / 10:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _first_damage(path: Path) -> tuple[int, bytes] | None:
    """The line of the first bytes that are not UTF-8, and the lines around them that are not ASCII."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    with path.open("rb") as file:
        while True:
            start, chunk = file.tell(), file.read(CHUNK)
            try:
                decoder.decode(chunk, final=not chunk)
            except UnicodeDecodeError as error:
                file.seek(0)
                earlier = sum(file.read(CHUNK).count(b"\n") for _ in range(start // CHUNK))
                sample = b"\n".join(line for line in error.object.splitlines() if not line.isascii())
                return 1 + earlier + error.object.count(b"\n", 0, error.start), sample[:_SAMPLE]
            if not chunk:
                return None


def _legacy_encoding(sample: bytes) -> str | None:
    runs = _HIGH_RUNS.findall(sample)
    high = sum(map(len, runs))
    if sum(map(len, _UTF8_LETTERS.findall(sample))) >= high * 0.6:
        return None  # UTF-8 with damage, which any other reading would garble throughout.
    # Western text has accents here and there. Other scripts fill whole words.
    if sum(len(run) for run in runs if len(run) > 2) <= high / 5:
        return "cp1252"
    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=_CANDIDATES).best()
    return best.encoding if best and high >= 100 and best.coherence > 0 else None

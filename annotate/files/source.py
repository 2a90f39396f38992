"""A user's file, opened: unpacked if it is gzipped, and decoded. One that is too large is refused with its limit."""

import gzip
import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import IO, Any, NamedTuple

from annotate.files.encoding import guess_encoding
from annotate.files.spelling import Unreadable, quoted
from annotate.kit.scratch import ScratchFolder
from annotate.refusals import BadFile, Problem, Question

MB = 1_000_000
MAX_FILE_BYTES = 5_000 * MB  # After unpacking.
MAX_RECORD_CHARACTERS = 250 * MB  # One line, cell or JSON value, which is held in memory whole.
CHUNK = 1 << 20
BLOCK_CHARACTERS = 1 << 15  # Of the lines that are handled together.
_HEAD_CHARACTERS = 1 << 18
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
PARQUET_SIGNATURE = b"PAR1"


class Row(NamedTuple):
    """A table's row by column name, or a JSON object."""

    line: int
    fields: dict[str, Any]


@dataclass(frozen=True)
class BadRow(Problem):
    """A row that cannot be used, with what it may have been meant to hold. That tells whose row it is."""

    readings: list[dict[str, Any]] = field(compare=False)


@dataclass
class Ordering:
    """What the column that orders the rows has shown so far."""

    day_first: set[bool] = field(default_factory=lambda: {True, False})  # The readings that all its dates allow.
    moved: bool = False
    tied: bool = False


@dataclass
class Source:
    path: Path
    name: str
    stated_encoding: str = ""
    sheet: str = ""
    notes: list[str] = field(default_factory=list)  # What was assumed or left out, for the user to check.
    questions: dict[str, Question] = field(default_factory=dict)  # The first of each kind.
    columns: list[str] = field(default_factory=list)  # A table's header, once it has been read.
    captions: dict[str, str] = field(default_factory=dict)  # What a second header row says of each column.
    meanings: dict[str, str] = field(default_factory=dict)  # The column that was taken for each meaning.
    decimal_comma: bool = False
    ordering: Ordering = field(default_factory=Ordering)
    packed_size: int = 0  # Of the gzip file that it came from.
    is_piped: bool = False
    is_dialogue: bool = False  # Plain text, whose conversations take its name.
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

    @property
    def stem(self) -> str:
        """Its name with no folder or ending. A pipe's says nothing of what came through it."""
        return "" if self.is_piped else PureWindowsPath(self.name.removesuffix(".gz")).stem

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
        if self.stated_encoding:
            return self.stated_encoding
        try:
            encoding, doubtful = guess_encoding(self.path)
        except Unreadable as error:
            raise BadFile([self.problem(None, error)]) from error
        if doubtful:
            cause = f"it is not UTF-8, and its encoding is uncertain: read as {encoding}, it says {quoted(doubtful)}"
            self.ask("encoding", None, cause, "If that is wrong, save it as UTF-8, or name its encoding (--encoding).")
        elif not encoding.startswith("utf"):
            self.note(f"It is not UTF-8, and was read as {encoding}. If letters look wrong, name its encoding.")
        return encoding

    @cached_property
    def head(self) -> str:
        """How it begins, if it is text."""
        if self.signature in (*WORKBOOK_SIGNATURES, PARQUET_SIGNATURE):
            return ""
        with self.text() as text:
            return text.read(_HEAD_CHARACTERS).lstrip("\ufeff").replace("\0", "")

    def opened(self) -> IO[bytes]:
        """For the caller to close. `bytes_read` follows it."""
        self._reading = self.path.open("rb", buffering=1 << 16)
        return self._reading

    @contextmanager
    def text(self) -> Iterator[io.TextIOWrapper]:
        with self.opened() as file:
            try:
                text = io.TextIOWrapper(file, self.encoding, newline="")
            except LookupError as error:
                raise self.refusal(None, f"{self.encoding!r} is not an encoding", "Try utf-8 or cp1252.") from error
            try:
                yield text
            except UnicodeError as error:
                remedy = "Save it as UTF-8, or name its encoding (--encoding)."
                raise self.refusal(
                    _line_of(error, file), f"it is not valid {self.encoding} throughout", remedy
                ) from error

    def lines(self) -> Iterator[str]:
        """Each line with its line end, whichever kind that is, and with no NUL or byte-order mark."""
        return chain.from_iterable(self._blocks_of_lines())

    def _blocks_of_lines(self) -> Iterator[list[str]]:
        with self.text() as text:
            count = 0
            while block := text.read(BLOCK_CHARACTERS):
                lines, rest = io.StringIO(block, newline="").readlines(), text.readline(MAX_RECORD_CHARACTERS)
                if rest and block.endswith(("\r", "\n")) and (block[-1], rest) != ("\r", "\n"):
                    lines.append(rest)
                else:
                    lines[-1] += rest
                count += len(lines)
                if len(lines[-1]) >= MAX_RECORD_CHARACTERS:
                    raise self.record_too_long(count)
                if any(mark in part for mark in "\0\ufeff" for part in (block, rest)):
                    lines = [line.removeprefix("\ufeff").replace("\0", "") for line in lines]
                yield lines

    def record_too_long(self, line: int | None) -> BadFile:
        cause = f"one record is over {MAX_RECORD_CHARACTERS // MB} MB"
        return self.refusal(line, cause, "Split it, or save the file as JSON Lines.")


@contextmanager
def open_source(path: Path, name: str = "", *, encoding: str = "", sheet: str = "") -> Iterator[Source]:
    name, packed_size, is_piped = name or str(path), 0, path.match("/dev/stdin") or not path.is_file()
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
        source = Source(path, name, encoding, sheet, packed_size=packed_size, is_piped=is_piped)
        check_size(source.size, name)
        yield source
        if source.questions:  # An import reads a copy and asks its user. Other readers have nobody to ask.
            way_out = "To confirm this reading, import the file into a project, and use its export."
            raise BadFile(Problem(name, q.line, q.cause, f"{q.remedy} {way_out}") for q in source.questions.values())


def check_size(size: int, name: str) -> None:
    if size > MAX_FILE_BYTES:
        raise BadFile.at(name, None, f"it holds over {MAX_FILE_BYTES // MB:,} MB", "Split it into several files.")


def _line_of(error: UnicodeError, file: IO[bytes]) -> int | None:
    if not isinstance(error, UnicodeDecodeError):
        return None
    place = file.tell() - len(error.object) + error.start
    file.seek(0)
    return 1 + sum(file.read(min(CHUNK, place - start)).count(b"\n") for start in range(0, place, CHUNK))


def _copy(stream: io.BufferedIOBase, name: str, stack: ExitStack) -> Path:
    path = stack.enter_context(ScratchFolder()) / "unpacked"
    with path.open("wb") as copy:
        while chunk := stream.read(CHUNK):
            copy.write(chunk)
            check_size(copy.tell(), name)
    return path

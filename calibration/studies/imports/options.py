"""What a user may say about a file. The command, the upload page and the API take the same."""

import hashlib
import json
from typing import Annotated, Literal

from pydantic import StringConstraints

from annotate.files.documents import Schema

Kind = Literal["transcripts", "ratings", "scores"]
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=100, pattern=r"^[^\x00]*$")]


class Options(Schema):
    kind: Kind = "transcripts"
    rater: Name = ""
    metric: Name = ""
    version: Name = ""
    drawn: Literal["random", "targeted", "unknown"] = "unknown"
    columns: dict[Name, Name] = {}  # The column for a meaning; "" for none.
    assistants: tuple[Name, ...] = ()
    encoding: Name = ""
    sheet: Name = ""
    mask: bool = False
    independent: bool = False
    in_order: bool = False
    skip_invalid: bool = False

    def digest(self, file_sha256: str) -> str:
        """Equal for two imports that mean the same rows."""
        meaning = [file_sha256, self.rater, self.metric, self.version, self.sheet, sorted(self.columns.items())]
        return hashlib.sha256(json.dumps(meaning).encode()).hexdigest()

"""What the client raises, and warns of."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from annotate.refusals import Refusal

_QUESTION = re.compile(r"\(--accept ([\w-]+)\)\.\Z")
_OPTION = re.compile(r"(?<=[ (])--([a-z][a-z-]+)(?: ('[^']*'|[^ ()]*=[^ (),]*|[A-Z]+\b|[^ ()]+(?=\))))?")


class ApiError(Refusal):
    """The server's refusal. `status` is None if it could not be reached. `problems` has each bad row or field."""

    def __init__(self, detail: str, status: int | None = None, code: str = "", problems: Sequence[str] = ()) -> None:
        self.detail, self.status, self.code, self.problems = detail, status, code, list(problems)
        # An import's questions, by the kind that `accept` takes.
        self.questions = {asked[1]: problem for problem in problems if (asked := _QUESTION.search(problem))}
        super().__init__(detail)
        if options := _OPTION.findall(" ".join([detail, *problems])):
            keywords = {name.replace("-", "_"): value.strip("'") or True for name, value in reversed(options)}
            keywords |= {"accept": list(self.questions)} if self.questions else {}
            written = ", ".join(f"{name}={value!r}" for name, value in sorted(keywords.items()))
            self.add_note(f"From Python, an option is a keyword: {written}.")


class JobFailed(Refusal):
    """A job ended without a result: it failed, or was cancelled."""

    def __init__(self, job: Mapping[str, Any]) -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        ending = "was cancelled" if self.job["state"] == "cancelled" else "failed"
        return f"Job {self.job['id']} ({self.job['title']}) {ending}. {self.job['cause']}".strip()


class ServerWarning(UserWarning):
    """What the server said in `Calibrater-Warning`, or what an import skipped."""

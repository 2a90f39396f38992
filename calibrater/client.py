"""A client for the API."""

import json
import time
import warnings
from collections.abc import Iterator, Mapping
from email.header import decode_header, make_header
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import IO, Any, Self
from urllib.parse import quote
from uuid import uuid4

import httpx

from annotate.refusals import Refusal
from calibrater.errors import ApiError, JobFailed, ServerWarning
from calibrater.report import Report
from calibrater.rows import Document, Rows, as_file, plain
from calibration.gate import Thresholds

Json = dict[str, Any]

PASSING_FAULTS = {429, 502, 503, 504}
LONGEST_PAUSE = 60
PAGE_SIZE = 1000


class Routes:
    """The routes under one address. Keywords are query parameters: a dict gives NAME=VALUE for each of its items."""

    def __init__(self, http: httpx.Client, base: str, retries: int) -> None:
        self._http, self._base, self._retries = http, base, retries

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._base}>"

    def request(self, method: str, route: str, body: Any = None, /, **query: Any) -> Any:
        """Any route. The body is JSON, or a Path to send. The answer is JSON, or bytes, or None if it is empty."""
        with body.open("rb") if isinstance(body, Path) else BytesIO(_encoded(body)) as content:
            kind = "application/octet-stream" if isinstance(body, Path) else "application/json"
            response = self._send(method.upper(), route, query, content, kind)
        if response.headers.get("Content-Type", "").partition(";")[0] == "application/json" and response.content:
            return response.json()
        return response.content or None

    def each(self, route: str, /, **query: Any) -> Iterator[Json]:
        """Every row of a list, fetched a page at a time."""
        query = {"page_size": PAGE_SIZE} | query
        while True:
            page = self.request("GET", route, **query)
            yield from page["results"]
            if not page["next"]:
                return
            # Behind a proxy, the server may name itself by an address that must not get the token.
            query["cursor"] = httpx.URL(page["next"]).params["cursor"]

    def _send(self, method: str, route: str, query: Json, content: IO[bytes], kind: str) -> httpx.Response:
        url = httpx.URL(f"{self._base}/{route.strip('/')}".rstrip("/")).copy_merge_params(_parameters(query))
        # With one key for all the tries, the server carries a write out once.
        headers = {} if method == "GET" else {"Content-Type": kind, "Idempotency-Key": str(uuid4())}
        for attempt in range(self._retries + 1):
            content.seek(0)
            try:
                response = self._http.request(method, url, content=content, headers=headers)
            except httpx.TransportError as error:
                if attempt == self._retries:
                    raise ApiError(f"{self._base} gave no answer: {str(error) or type(error).__name__}") from error
                asked = ""
            else:
                if response.status_code not in PASSING_FAULTS or attempt == self._retries:
                    break
                asked = response.headers.get("Retry-After", "")
            time.sleep(min(int(asked) if asked.isdecimal() else 2**attempt / 2, LONGEST_PAUSE))
        return _accepted(response)


class Client(Routes):
    """`timeout` is for one answer. An import's comes only when it is done, unless it has `background=True`."""

    def __init__(self, url: str, token: str, *, timeout: float = 600, retries: int = 4) -> None:
        if not url.startswith(("http://", "https://")):
            raise Refusal(f"{url!r} is not the server's address. Start it with https:// or http://.")
        if not (token := (token or "").strip()) or not (token.isascii() and token.isprintable()):
            raise Refusal("That is not a token. Make one on your account page, or with `calibrater user token NAME`.")
        http = httpx.Client(
            headers={"Authorization": f"Bearer {token}"},
            timeout=httpx.Timeout(timeout, connect=min(timeout, 10)),
            mounts=dict.fromkeys(["all://localhost", "all://127.0.0.1", "all://[::1]"]),  # Never through a proxy.
        )
        super().__init__(http, url.rstrip("/").removesuffix("/api/v1") + "/api/v1", max(retries, 0))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def project(self, slug: str) -> "Project":
        return Project(self._http, f"{self._base}/projects/{quote(slug, safe='')}", self._retries)

    def create_project(self, slug: str, name: str = "") -> "Project":
        return self.project(self.request("POST", "projects", {"slug": slug, "name": name or slug})["slug"])


class Project(Routes):
    def publish_rubric(self, rubric: Document, **options: Any) -> Json:
        return self.request("PUT", "rubric", Path(rubric) if isinstance(rubric, str | PathLike) else rubric, **options)

    def add_transcripts(self, rows: Rows, **options: Any) -> Json:
        """The options are those of `calibrater import`, such as `dry_run=True`, `column={"id": "ref"}` or `accept`."""
        return self._import("transcripts", rows, options)

    def add_ratings(self, rows: Rows, **options: Any) -> Json:
        """They can certify a threshold only with `drawn="random"`."""
        return self._import("ratings", rows, options)

    def add_scores(self, rows: Rows, **options: Any) -> Json:
        return self._import("scores", rows, options)

    def transcripts(self, **filters: Any) -> Iterator[Json]:
        return self.each("transcripts", **filters)

    def ratings(self, **filters: Any) -> Iterator[Json]:
        return self.each("ratings", **filters)

    def scores(self, **filters: Any) -> Iterator[Json]:
        return self.each("scores", **filters)

    def verdicts(self) -> Iterator[Json]:
        return map(json.loads, (self.request("GET", "exports/verdicts", format="jsonl") or b"").splitlines())

    def flags(self, **filters: Any) -> Iterator[Json]:
        return self.each("flags", **filters)

    def alerts(self, **filters: Any) -> Iterator[Json]:
        return self.each("alerts", **filters)

    def weeks(self) -> Json:
        """What `calibrater monitor --json` prints."""
        return self.request("GET", "weeks")

    def draw(self, size: int, by_score: str | None = None) -> Json:
        return self.request("POST", "draws", {"size": size, "by_score": by_score})

    def calibrate(self, timeout: float | None = None) -> Report:
        """Waits, and gives the report of that very calibration."""
        return self.report(self.wait(self.request("POST", "reports"), timeout)["outcome"]["report"])

    def report(self, number: int | None = None) -> Report:
        return Report(self.request("GET", f"reports/{'latest' if number is None else number}"))

    def thresholds(self, *, released: bool = False, **options: Any) -> Thresholds:
        """The latest report's, or the release in force."""
        return Thresholds.model_validate(
            self.request("GET", "releases/current" if released else "thresholds", **options)
        )

    def wait(self, job: int | Mapping[str, Any], timeout: float | None = None) -> Json:
        """Takes a job's id, or the answer that started it. Raises JobFailed, or TimeoutError while it goes on."""
        number = job.get("job", job["id"] if "stage" in job else None) if isinstance(job, Mapping) else job
        if number is None:
            raise Refusal("That answer started no job, so there is nothing to wait for.")
        started = time.monotonic()
        while (found := self.request("GET", f"jobs/{number}"))["state"] in ("waiting", "running"):
            waited = time.monotonic() - started
            if timeout is not None and waited >= timeout:
                raise TimeoutError(f"Job {number} ({found['title']}) is still {found['state']}.")
            time.sleep(min(0.1 + waited / 10, 2))
        if found["state"] != "done":
            raise JobFailed(found)
        return found

    def _import(self, kind: str, rows: Rows, options: Json) -> Json:
        with as_file(rows) as path:
            result = self.request("POST", kind, path, **options)
        if result.get("skipped"):
            first = "".join(result["problems"][:1])
            warnings.warn(f"Rows skipped: {result['skipped']:,}. {first}", ServerWarning, stacklevel=3)
        return result


def _encoded(body: Any) -> bytes:
    return b"" if body is None else json.dumps(plain(body)).encode()


def _parameters(query: Json) -> Json:
    def pairs(given: Json) -> list[str]:
        listed = {name: value if isinstance(value, list) else [value] for name, value in given.items()}
        return [f"{name}={'' if each is None else each}" for name, values in listed.items() for each in values]

    given = {name: value for name, value in plain(query).items() if value is not None}
    return {name: pairs(value) if isinstance(value, dict) else value for name, value in given.items()}


def _accepted(response: httpx.Response) -> httpx.Response:
    if warning := response.headers.get("Calibrater-Warning"):
        # Django encodes a header that is not Latin-1 as mail does.
        warnings.warn(str(make_header(decode_header(warning))), ServerWarning, stacklevel=4)
    if response.is_success and not response.headers.get("Content-Type", "").startswith("text/html"):
        return response
    try:
        error = response.json()
        refusal = ApiError(error["detail"], response.status_code, error["code"], error["problems"])
    except (ValueError, LookupError, TypeError):
        moved = f" It points to {place}, which gets no token." if (place := response.headers.get("Location")) else ""
        said = f"{response.url} answered {response.status_code}, and not as calibrater's API does.{moved}"
        refusal = ApiError(said, response.status_code)
    raise refusal

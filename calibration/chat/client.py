"""JSON calls to one endpoint: what each status means, and one POST within a size and a time.

This sits on httpcore, below httpx, because only there can the connection be pinned to the address that was checked,
and the whole exchange be given one deadline. It follows no redirect and unpacks nothing.
"""

import json
import re
import ssl
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, TypeVar
from urllib.request import getproxies, proxy_bypass

import httpcore
import httpx

from calibration.chat.addresses import AddressPolicy, port_of
from calibration.chat.budget import ATTEMPTS, Budget, with_retries
from calibration.chat.protocol import ChatError, PassingError, Rejected

T = TypeVar("T")

MAX_REPLY_BYTES = 4_000_000
LONGEST_WAIT = 120
# After this many calls in a row have used up their attempts, the endpoint is down: try each call once until one works.
OUTAGE = 8
SHORTEST_SECRET = 8  # Blanking a shorter one, such as "none", would mangle replies.
_ADVICE = {401: "Check the key", 403: "Check the key", 404: "Check the address and the model's name"}


@dataclass
class Client:
    policy: AddressPolicy
    budget: Budget = field(default_factory=Budget)
    timeout: float = 60
    _resume_at: float = field(default=0, init=False)
    _failures_in_a_row: int = field(default=0, init=False)

    def retrying(self, call: Callable[[], T]) -> T:
        attempts = 1 if self._failures_in_a_row >= OUTAGE else ATTEMPTS
        try:
            result = with_retries(call, self.budget, attempts)
        except PassingError:
            self._failures_in_a_row += 1
            raise
        self._failures_in_a_row = 0
        return result

    def post(self, url: httpx.URL, headers: Mapping[str, str], body: Any, secrets: Iterable[str]) -> Any:
        """One attempt. Whatever the server echoes of the secrets is blanked before anything else reads it."""
        while (pause := self._resume_at - time.monotonic()) > 0:
            self.budget.wait(pause)
        self.budget.spend()
        seconds = min(self.timeout, self.budget.seconds_left)
        status, received, text = _post(url, headers, json.dumps(body).encode(), self.policy, seconds)
        for secret in secrets:
            if len(secret) >= SHORTEST_SECRET:
                text = text.replace(secret, "[key]")
        if not 200 <= status < 300:
            raise self._failure(status, received, text)
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise PassingError(f"the reply is not JSON: {text[:80]!r}") from error

    def _failure(self, status: int, headers: httpx.Headers, text: str) -> ChatError:
        if 300 <= status < 400:
            return Rejected(f"HTTP {status}: redirects are not followed. Give the final address", status)
        cause = f"HTTP {status}: {_explanation(text)}".rstrip(":. ")
        if (status < 500 and status not in (408, 409, 429)) or "insufficient_quota" in text:
            return Rejected(f"{cause}. {_ADVICE[status]}" if status in _ADVICE else cause, status)
        wait = retry_after(headers)
        if wait is not None and wait > LONGEST_WAIT:
            return Rejected(f"{cause}. It asks for a wait of {wait:,.0f} seconds", status)
        if wait is not None:
            # The limit is the endpoint's, so the other threads wait too.
            self._resume_at = max(self._resume_at, time.monotonic() + wait)
        return PassingError(cause, wait)


def retry_after(headers: httpx.Headers) -> float | None:
    """Seconds to wait, from a count of milliseconds, a count of seconds or a date."""
    readers: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    ]
    for read in readers:
        try:
            return max(0.0, read())
        except (KeyError, ValueError, OverflowError):
            continue
    return None


def _explanation(text: str) -> str:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        found = "a web page" if re.match(r"\s*<(!doctype|\?xml|html|head|body|title|h1)\b", text, re.I) else text
    for key in ("error", "detail", "message"):
        if isinstance(found, dict):
            found = found.get(key, found)
    return " ".join(str(found).split())[:300]


def _post(
    url: httpx.URL, headers: Mapping[str, str], body: bytes, policy: AddressPolicy, seconds: float
) -> tuple[int, httpx.Headers, str]:
    target = httpcore.URL(scheme=url.raw_scheme, host=url.raw_host, port=port_of(url), target=url.raw_path)
    sent = httpx.Headers({"Host": url.netloc.decode(), "User-Agent": "calibrater", "Accept-Encoding": "identity"})
    sent.update({"Content-Type": "application/json", "Accept": "application/json"})
    pool = httpcore.ConnectionPool(
        ssl_context=_tls() if url.scheme == "https" else None,
        proxy=_proxy_for(url) if policy.operators_own else None,
        network_backend=_Network(policy, time.monotonic() + seconds),
    )
    try:
        sent.update(headers)
        with pool, pool.stream("POST", target, headers=sent.raw, content=body) as response:
            return response.status, httpx.Headers(response.headers), _read(response)
    except httpcore.TimeoutException as error:
        raise PassingError(f"no reply within {seconds:.3g} seconds") from error
    except httpcore.ConnectError as error:
        raise PassingError(f"could not connect to {url.netloc.decode()} ({error})") from error
    except (httpcore.LocalProtocolError, UnicodeEncodeError):
        raise ChatError("a header or key holds a character that HTTP does not allow") from None  # Its cause quotes it.
    except (httpcore.NetworkError, httpcore.RemoteProtocolError, httpcore.ProxyError) as error:
        raise PassingError("the connection broke before the reply was complete") from error


def _read(response: httpcore.Response) -> str:
    content = bytearray()
    for chunk in response.iter_stream():
        content += chunk
        if len(content) > MAX_REPLY_BYTES:
            raise ChatError(f"the reply is over {MAX_REPLY_BYTES // 1_000_000} MB")
    return content.decode("utf-8-sig", errors="replace")


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _proxy_for(url: httpx.URL) -> httpcore.Proxy | None:
    address = getproxies().get(url.scheme)
    if not address or url.host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(url.host):
        return None
    proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
    return httpcore.Proxy(str(proxy.url), auth=proxy.raw_auth)


def _time_left(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise httpcore.ReadTimeout
    return left


@dataclass
class _Network(httpcore.NetworkBackend):
    policy: AddressPolicy
    deadline: float

    def connect_tcp(self, host: str, port: int, *args: Any, **kwargs: Any) -> httpcore.NetworkStream:
        failure: Exception = httpcore.ConnectError("it has no address")
        addresses = self.policy.checked_addresses(host, port)
        for tried, address in enumerate(addresses):
            share = _time_left(self.deadline) / (len(addresses) - tried)
            try:
                return _Stream(httpcore.SyncBackend().connect_tcp(address, port, share), self.deadline)
            except (httpcore.ConnectError, httpcore.ConnectTimeout) as error:
                failure = error
        raise failure


@dataclass
class _Stream(httpcore.NetworkStream):
    """Counts every wait against one deadline, so a server that drips bytes cannot hold the call open."""

    inner: httpcore.NetworkStream
    deadline: float

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self.inner.read(max_bytes, _time_left(self.deadline))

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self.inner.write(buffer, _time_left(self.deadline))

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        return _Stream(self.inner.start_tls(ssl_context, server_hostname, _time_left(self.deadline)), self.deadline)

    def close(self) -> None:
        self.inner.close()

    def get_extra_info(self, info: str) -> Any:
        return self.inner.get_extra_info(info)

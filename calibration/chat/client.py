"""JSON calls to one endpoint: when to try again, and one POST within a size and a time.

This sits on httpcore, below httpx, because only there can the connection be pinned to the address that was checked,
and the whole exchange be given one deadline. It follows no redirect and unpacks nothing.
"""

import json
import ssl
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, TypeVar
from urllib.request import getproxies, proxy_bypass

import httpcore
import httpx

from calibration.chat.addresses import AddressPolicy, port_of
from calibration.chat.budget import ATTEMPTS, Budget, backoff, with_retries
from calibration.chat.failures import failure, failure_within
from calibration.chat.protocol import ChatError, PassingError, RateLimited

T = TypeVar("T")

MAX_REPLY_BYTES = 4_000_000
MAX_BYTES_WITH_ODDS = 40_000_000  # Each token then takes about a kilobyte.
# After this many calls in a row have used up their attempts, the endpoint is down: try each call once until one works.
OUTAGE = 8
SHORTEST_SECRET = 8  # Blanking a shorter one, such as "none", would mangle replies.
# A rate limit that lets no call through is sat out for this many of the waits that it asks for. If it names none,
# for as long as this many doublings of ours come to, which is about a minute.
WAITS_ASKED, DOUBLINGS = 10, 7


@dataclass
class Client:
    policy: AddressPolicy
    budget: Budget = field(default_factory=Budget)
    timeout: float = 60
    _resume_at: float = field(default=0, init=False)
    _limited_since: float = field(default=0, init=False)
    _failures_in_a_row: int = field(default=0, init=False)

    def retrying(self, call: Callable[[], T]) -> T:
        attempts = 1 if self._failures_in_a_row >= OUTAGE else ATTEMPTS
        try:
            result = with_retries(partial(self._patiently, call), self.budget, attempts)
        except PassingError:
            self._failures_in_a_row += 1
            raise
        self._failures_in_a_row = 0
        return result

    def _patiently(self, call: Callable[[], T]) -> T:
        """Waiting for one's turn uses up no attempt."""
        tries = 0
        while True:
            try:
                result = call()
            except RateLimited as error:
                self._limited_since = since = self._limited_since or time.monotonic()
                patience = backoff(DOUBLINGS) if error.retry_after is None else WAITS_ASKED * error.retry_after
                if time.monotonic() - since >= patience:
                    raise
                self.budget.wait(max(error.retry_after or 0, backoff(0 if error.retry_after else min(tries, 4))))
                tries += 1
            else:
                self._limited_since = 0
                return result

    def post(
        self, url: httpx.URL, headers: Mapping[str, str], body: Any, secrets: Iterable[str], most: int = MAX_REPLY_BYTES
    ) -> Any:
        """One attempt. Whatever the server echoes of the secrets is blanked before anything else reads it."""
        while (pause := self._resume_at - time.monotonic()) > 0:
            self.budget.wait(pause)
        self.budget.spend()
        seconds = min(self.timeout, self.budget.seconds_left)
        status, received, text = _post(url, headers, json.dumps(body).encode(), self.policy, seconds, most)
        for secret in secrets:
            if len(secret) >= SHORTEST_SECRET:
                text = text.replace(secret, "[key]")
        if not 200 <= status < 300:
            raise self._heeded(failure(status, received, text))
        try:
            answer = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise PassingError(f"the reply is not JSON: {text[:80]!r}") from error
        if reported := failure_within(answer, received):
            raise self._heeded(reported)
        return answer

    def _heeded(self, error: ChatError) -> ChatError:
        """The limit is the endpoint's, so the other threads wait too."""
        if isinstance(error, PassingError) and error.retry_after:
            self._resume_at = max(self._resume_at, time.monotonic() + error.retry_after)
        return error


def deliver(url: httpx.URL, headers: Mapping[str, str], body: bytes, policy: AddressPolicy, seconds: float) -> None:
    """One attempt at a webhook. Its reply is not repeated, since it may echo the address."""
    if not 200 <= (status := _post(url, headers, body, policy, seconds, MAX_REPLY_BYTES)[0]) < 300:
        raise ChatError(f"HTTP {status}" + (", and redirects are not followed" if 300 <= status < 400 else ""))


def _post(
    url: httpx.URL, headers: Mapping[str, str], body: bytes, policy: AddressPolicy, seconds: float, most: int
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
            return response.status, httpx.Headers(response.headers), _read(response, most)
    except httpcore.TimeoutException as error:
        raise PassingError(f"no reply within {seconds:.3g} seconds") from error
    except httpcore.ConnectError as error:
        raise PassingError(f"could not connect to {url.netloc.decode()} ({error})") from error
    except (httpcore.LocalProtocolError, UnicodeEncodeError):
        raise ChatError("a header or key holds a character that HTTP does not allow") from None  # Its cause quotes it.
    except (httpcore.NetworkError, httpcore.RemoteProtocolError, httpcore.ProxyError) as error:
        raise PassingError("the connection broke before the reply was complete") from error


def _read(response: httpcore.Response, most: int) -> str:
    content = bytearray()
    for chunk in response.iter_stream():
        content += chunk
        if len(content) > most:
            raise ChatError(f"the reply is over {most // 1_000_000} MB")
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
        last: Exception = httpcore.ConnectError("it has no address")
        addresses = self.policy.checked_addresses(host, port)
        for tried, address in enumerate(addresses):
            share = _time_left(self.deadline) / (len(addresses) - tried)
            try:
                return _Stream(httpcore.SyncBackend().connect_tcp(address, port, share), self.deadline)
            except (httpcore.ConnectError, httpcore.ConnectTimeout) as error:
                last = error
        raise last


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

"""Calls to one endpoint: when to try again, and one POST within a size and a time.

This sits on httpcore, below httpx, because only there can the connection be pinned to the address that was checked,
and the whole exchange be given one deadline. It follows no redirect and unpacks nothing.
"""

import json
import re
import ssl
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, TypeVar
from urllib.request import getproxies, proxy_bypass

import httpcore
import httpx

from calibration.chat.addresses import AddressPolicy, port_of
from calibration.chat.budget import ATTEMPTS, Budget, backoff, with_retries
from calibration.chat.failures import failure, failure_within
from calibration.chat.protocol import MAX_REPLY_BYTES, ChatError, PassingError, RateLimited
from calibration.chat.responses import Response

T = TypeVar("T")

MAX_BYTES_WITH_ODDS = 40_000_000  # Each token then takes about a kilobyte.
# After this many calls in a row have used up their attempts, the endpoint is down: try each call once until one works.
OUTAGE = 8
# A rate limit that lets no call through is sat out for this many of the waits that it asks for. If it names none,
# for as long as this many doublings of ours come to, which is about a minute.
WAITS_ASKED, DOUBLINGS = 10, 7
HANG_UP_SECONDS = 0.25  # A server logs its error first.
_THIS_MACHINE = re.compile(r"localhost|127(\.\d+){3}|::1")


@dataclass
class Client:
    policy: AddressPolicy
    budget: Budget = field(default_factory=Budget)
    timeout: float = 60
    on_response: Callable[[Response], object] | None = None  # Before its body is read.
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
        """One attempt at a JSON answer."""
        with self.posting(url, headers, body, secrets, most) as response:
            return json_in(response)

    @contextmanager
    def posting(
        self, url: httpx.URL, headers: Mapping[str, str], body: Any, secrets: Iterable[str], most: int = MAX_REPLY_BYTES
    ) -> Iterator[Response]:
        """One attempt. The caps on time and size hold for all that is read within it."""
        while (pause := self._resume_at - time.monotonic()) > 0:
            self.budget.wait(pause)
        self.budget.spend()
        seconds = min(self.timeout, self.budget.seconds_left)
        try:
            with _posting(url, headers, json.dumps(body).encode(), self.policy, seconds, most) as response:
                response.secrets = list(secrets)
                if self.on_response:
                    self.on_response(response)
                if not 200 <= response.status < 300:
                    raise failure(response.status, response.headers, response.text())
                yield response
        except PassingError as error:
            if error.retry_after:  # The limit is the endpoint's, so the other threads wait too.
                self._resume_at = max(self._resume_at, time.monotonic() + error.retry_after)
            raise


def json_in(response: Response) -> Any:
    text = response.text()
    try:
        answer = json.loads(text)
    except (ValueError, RecursionError) as error:
        if response.is_stream:
            raise ChatError("the reply is a stream, which is read only from an API that you describe") from error
        raise PassingError(f"the reply is not JSON: {text[:80]!r}") from error
    if reported := failure_within(answer, response.headers):
        raise reported
    return answer


def deliver(url: httpx.URL, headers: Mapping[str, str], body: bytes, policy: AddressPolicy, seconds: float) -> None:
    """One attempt at a webhook. Its reply is not repeated, since it may echo the address."""
    with _posting(url, headers, body, policy, seconds, MAX_REPLY_BYTES) as response:
        status = response.status
    if not 200 <= status < 300:
        raise ChatError(f"HTTP {status}" + (", and redirects are not followed" if 300 <= status < 400 else ""))


@contextmanager
def _posting(
    url: httpx.URL, headers: Mapping[str, str], body: bytes, policy: AddressPolicy, seconds: float, most: int
) -> Iterator[Response]:
    proxy, host = _route(url, policy)
    target = httpcore.URL(scheme=url.raw_scheme, host=host, port=port_of(url), target=url.raw_path)
    sent = httpx.Headers({"Host": url.netloc.decode(), "User-Agent": "calibrater", "Accept-Encoding": "identity"})
    sent.update({"Content-Type": "application/json", "Accept": "application/json, */*;q=0.5"})
    pool = httpcore.ConnectionPool(
        ssl_context=_tls() if url.scheme == "https" else None,
        proxy=proxy,
        # With a proxy, the only connection is to it, and the operator chose it.
        network_backend=_Network(replace(policy, operators_own=True) if proxy else policy, time.monotonic() + seconds),
    )
    response = None
    try:
        sent.update(headers)
        with pool, pool.stream("POST", target, headers=sent.raw, content=body) as opened:
            response = Response(opened.status, httpx.Headers(opened.headers), opened.iter_stream(), most)
            if not proxy:  # A proxy may hang up for reasons of its own.
                response.hangs_up = opened.extensions["network_stream"].hangs_up
            yield response
    except httpcore.TimeoutException as error:
        what = "the stream did not end" if response and response.is_stream else "no reply"
        raise PassingError(f"{what} within {seconds:.3g} seconds") from error
    except httpcore.ConnectError as error:
        through = " through the proxy" if proxy else ""
        raise PassingError(f"could not connect to {url.netloc.decode()}{through} ({error})") from error
    except httpcore.ProxyError as error:
        raise PassingError(f"the proxy would not connect to {url.netloc.decode()} ({error})") from error
    except (httpcore.LocalProtocolError, UnicodeEncodeError):
        raise ChatError("a header or key holds a character that HTTP does not allow") from None  # Its cause quotes it.
    except (httpcore.NetworkError, httpcore.RemoteProtocolError) as error:
        raise PassingError("the connection broke before the reply was complete") from error


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _route(url: httpx.URL, policy: AddressPolicy) -> tuple[httpcore.Proxy | None, str]:
    """The environment's proxy if it applies, and the host to ask for."""
    direct = None, url.raw_host.decode()
    if not (address := getproxies().get(url.scheme)) or proxy_bypass(url.netloc.decode()):
        return direct
    if _THIS_MACHINE.fullmatch(url.host) or _THIS_MACHINE.fullmatch(host := policy.host_for_proxy(url)):
        return direct
    try:
        proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
    except (ValueError, httpx.InvalidURL):
        proxy = None
    if proxy is None or proxy.url.scheme not in ("http", "https"):
        raise ChatError(f"{url.scheme.upper()}_PROXY is not an http:// or https:// address")
    return httpcore.Proxy(str(proxy.url), auth=proxy.raw_auth), f"[{host}]" if ":" in host else host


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

    def hangs_up(self) -> bool:
        try:
            return not self.inner.read(1, HANG_UP_SECONDS)
        except (httpcore.ReadTimeout, httpcore.ReadError) as error:
            return isinstance(error, httpcore.ReadError)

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

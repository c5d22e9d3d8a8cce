"""Requests to the API server, in raw JSON so that no field is lost to the client's types."""

import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeVar
from urllib.parse import urlencode

import urllib3

from zonefix_cli.errors import CommandError
from zonefix_cli.sources.cluster.credentials import how_to_log_in
from zonefix_cli.sources.cluster.login import Login
from zonefix_cli.sources.cluster.retries import PATIENCE_SECONDS, Retries, is_transient, retry_after
from zonefix_cli.sources.files.lists import is_list, objects_in
from zonefix_core.documents import Json, clip, dig

__all__ = [
    "LOGIN_FAILED",
    "MERGE_PATCH",
    "ApiError",
    "ApiReply",
    "Client",
    "NoReplyError",
    "is_transient",
    "network_cause",
]

T = TypeVar("T")

MERGE_PATCH = "application/merge-patch+json"
LOGIN_FAILED = 401  # Also the status of an ApiError for a login plugin that failed.

_PAGE_SIZE = 500
_CONNECT_SECONDS = 10
_MAX_LISTINGS = 3
_PIECE_BYTES = 1 << 16
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')


class NoReplyError(CommandError):
    """The server didn't answer, so the request may or may not have been carried out."""


class ApiError(CommandError):
    def __init__(self, status: int, message: str, retry_after: float | None = None, *, request: str = "") -> None:
        super().__init__(f"{request}: {message}" if request else message)
        self.status, self.message, self.retry_after = status, message, retry_after


class ApiReply(NamedTuple):
    status: int
    body: Json
    warnings: list[str]
    seconds: float
    retry_after: float | None = None  # The seconds that the server asked us to wait before trying again.

    @property
    def ok(self) -> bool:
        return self.status < 300

    @property
    def message(self) -> str:
        return clip(str(self.body.get("message") or f"HTTP {self.status}"), 600)


class Client:
    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        self._login = Login(kubeconfig, context)
        self.server = self._login.server
        self.context, self.namespace = self._login.context.name, self._login.context.namespace

    def send(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, str | int] | None = None,
        content_type: str = "application/json",
    ) -> ApiReply:
        """Sends a request and returns the reply, whatever its status. A refused login raises.

        Only reads are repeated: the caller must decide what a write with no reply means.
        """
        url = self.server + path + (f"?{urlencode(query)}" if query else "")
        try:
            if method == "GET":
                return self._read(url)
            encoded = None if body is None else json.dumps(body).encode()
            return self._exchange(method, url, encoded, content_type, PATIENCE_SECONDS, PATIENCE_SECONDS)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise NoReplyError(f"no reply from the cluster at {self.server}: {network_cause(error)}") from None

    def _read(self, url: str) -> ApiReply:
        retries = Retries()
        while True:
            try:
                reply = self._exchange("GET", url, None, "application/json", retries.silence, retries.remaining)
            except (urllib3.exceptions.ProtocolError, urllib3.exceptions.ReadTimeoutError):
                if not retries.wait():
                    raise
            else:
                if not is_transient(reply.status) or not retries.wait(reply.status, reply.retry_after):
                    return reply

    def _exchange(
        self, method: str, url: str, body: bytes | None, content_type: str, silence: float, patience: float
    ) -> ApiReply:
        """One request, given up after `silence` seconds with no byte, or `patience` seconds in all."""
        try:
            pool, headers = self._login.for_request()
        except CommandError as error:
            raise ApiError(LOGIN_FAILED, str(error)) from None
        started = time.perf_counter()
        response = pool.request(
            method,
            url,
            body=body,
            headers=headers | {"Accept": "application/json", "Content-Type": content_type, "User-Agent": "zonefix"},
            timeout=urllib3.Timeout(connect=_CONNECT_SECONDS, read=silence, total=patience),
            retries=False,
            redirect=False,
            preload_content=False,
        )
        data = b"".join(_pieces(response, silence, started + patience))
        return self._reply(response, data, time.perf_counter() - started)

    def _reply(self, response: urllib3.BaseHTTPResponse, data: bytes, seconds: float) -> ApiReply:
        if response.status == LOGIN_FAILED:
            raise self._refused(f"the cluster at {self.server} refused the login, which may have expired")
        try:
            reply = json.loads(data)
        except (ValueError, RecursionError):
            reply = None
        if not isinstance(reply, dict):
            if response.status < 300:
                raise self._not_an_api_server()
            reply = {}
        if response.status == 403 and 'User "system:anonymous"' in str(reply.get("message")):
            raise self._refused(f"the kubeconfig has no credentials for the cluster at {self.server}")
        quoted = _WARNING.findall(response.headers.get("Warning", ""))
        warnings = [re.sub(r"\\(.)", r"\1", each) for each in quoted]
        return ApiReply(response.status, reply, warnings, seconds, retry_after(response.headers.get("Retry-After")))

    def _refused(self, cause: str) -> ApiError:
        self._login.note_refusal()
        return ApiError(LOGIN_FAILED, f"{cause}; {how_to_log_in(self._login.context.user)}")

    def _not_an_api_server(self) -> NoReplyError:
        return NoReplyError(f"{self.server} did not answer as a Kubernetes API server does")

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, str | int] | None = None,
        content_type: str = "application/json",
    ) -> Json:
        reply = self.send(method, path, body, query=query, content_type=content_type)
        if not reply.ok:
            raise ApiError(reply.status, reply.message, reply.retry_after, request=f"{method} {path}")
        return reply.body

    def find(self, path: str) -> Json | None:
        """The object at `path`, or None if there is none."""
        try:
            return self.request("GET", path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def items(self, path: str, query: Mapping[str, str] | None = None) -> list[Json]:
        """Every object of a collection, each with its kind and API version."""
        return self.collect(path, query, list)

    def collect(self, path: str, query: Mapping[str, str] | None, gather: Callable[[Iterator[Json]], T]) -> T:
        """What `gather` makes of a collection's objects, which come a page at a time.

        If the list expires between pages, `gather` is called anew, so that no object deleted meanwhile is kept.
        """
        for _ in range(_MAX_LISTINGS - 1):
            try:
                return gather(self._paged(path, query))
            except ApiError as error:
                if error.status != 410:
                    raise
        return gather(self._paged(path, query))

    def _paged(self, path: str, query: Mapping[str, str] | None) -> Iterator[Json]:
        paging: dict[str, str | int] = {"limit": _PAGE_SIZE, **(query or {})}
        while True:
            page = self.request("GET", path, query=paging)
            token = dig(page, "metadata", "continue")
            if not is_list(page) or (token and token == paging.get("continue")):
                raise self._not_an_api_server()
            for _, item in objects_in(page):
                yield item
            if not token:
                return
            paging["continue"] = token


def _pieces(response: urllib3.BaseHTTPResponse, silence: float, deadline: float) -> Iterator[bytes]:
    """A reply's body. The socket's time-out alone would let a server that trickles hold us for ever."""
    while (remaining := deadline - time.perf_counter()) > 0:
        if sock := getattr(response.connection, "sock", None):
            sock.settimeout(min(silence, remaining))
        if not (piece := response.read1(_PIECE_BYTES)):
            response.release_conn()
            return
        yield piece
    response.close()
    raise TimeoutError("timed out")


def network_cause(error: BaseException) -> str:
    """The innermost reason for a failed request, without the URL that outer ones quote."""
    while isinstance(error, urllib3.exceptions.HTTPError):
        inner = (getattr(error, "reason", None), error.__cause__, *error.args)
        if (cause := next((each for each in inner if isinstance(each, BaseException)), None)) is None:
            return "timed out" if isinstance(error, urllib3.exceptions.TimeoutError) else type(error).__name__
        error = cause
    return getattr(error, "verify_message", None) or getattr(error, "strerror", None) or str(error)

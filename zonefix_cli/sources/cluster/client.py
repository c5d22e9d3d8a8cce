"""Requests to the API server, in raw JSON so that no field is lost to the client's types."""

import json
import re
import ssl
import time
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from urllib.parse import urlencode

import urllib3

from zonefix_cli.errors import CommandError
from zonefix_core.documents import Json, clip

MERGE_PATCH = "application/merge-patch+json"

_PAGE_SIZE = 500
# The API server gives up on a request after 60 s, and its own answer is the more useful one.
_TIMEOUT = urllib3.Timeout(connect=10, read=70)
# Only reads are repeated: the caller must decide what a write with no reply means.
_READ_RETRIES = urllib3.Retry(total=3, connect=0, read=1, other=0, status_forcelist=[429], raise_on_status=False)
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')


class NoReplyError(CommandError):
    """The request may or may not have been carried out."""


class ApiError(CommandError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Reply(NamedTuple):
    status: int
    body: Json
    warnings: list[str]
    seconds: float

    @property
    def ok(self) -> bool:
        return self.status < 300

    @property
    def message(self) -> str:
        return clip(str(self.body.get("message") or f"HTTP {self.status}"), 600)


class Client:
    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        # The official client takes most of a second to import, which work on files need not pay.
        from kubernetes.client.rest import RESTClientObject

        from zonefix_cli.sources.cluster import login

        self._configuration, self.namespace = login.load(kubeconfig, context)
        self.server: str = self._configuration.host.rstrip("/")
        self._pool: urllib3.PoolManager = RESTClientObject(self._configuration).pool_manager
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)  # Only if the kubeconfig asks for it.

    def send(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, str | int] | None = None,
        content_type: str = "application/json",
    ) -> Reply:
        """Any answer but a refused login is returned, whatever its status."""
        headers = {"Accept": "application/json", "Content-Type": content_type, "User-Agent": "zonefix"}
        headers |= {each["key"]: each["value"].strip() for each in self._configuration.auth_settings().values()}
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise CommandError("the login's token has a line break or another stray character; log in again")
        started = time.perf_counter()
        try:
            response = self._pool.request(
                method,
                self.server + path + (f"?{urlencode(query)}" if query else ""),
                body=None if body is None else json.dumps(body).encode(),
                headers=headers,
                timeout=_TIMEOUT,
                retries=_READ_RETRIES if method == "GET" else False,
                redirect=False,
            )
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise NoReplyError(f"no reply from the cluster at {self.server}: {network_cause(error)}") from None
        seconds = time.perf_counter() - started
        if response.status == 401:
            raise ApiError(401, f"the cluster at {self.server} refused the login, which may have expired; log in again")
        try:
            reply = json.loads(response.data)
        except ValueError:
            reply = None
        if not isinstance(reply, dict):
            if response.status < 300:
                raise NoReplyError(f"{self.server} did not answer as a Kubernetes API server does")
            reply = {}
        if response.status == 403 and 'User "system:anonymous"' in str(reply.get("message")):
            raise ApiError(401, f"the kubeconfig has no credentials for the cluster at {self.server}; log in again")
        quoted = _WARNING.findall(response.headers.get("Warning", ""))
        return Reply(response.status, reply, [re.sub(r"\\(.)", r"\1", each) for each in quoted], seconds)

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
            raise ApiError(reply.status, f"{method} {path}: {reply.message}")
        return reply.body

    def find(self, path: str) -> Json | None:
        """The object at `path`, or None if there is none."""
        try:
            return self.request("GET", path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def items(self, path: str, query: Mapping[str, str] | None = None) -> Iterator[Json]:
        """Every object of a collection, read a page at a time, each with its kind and API version."""
        paging: dict[str, str | int] = {"limit": _PAGE_SIZE, **(query or {})}
        while True:
            page = self.request("GET", path, query=paging)
            if "items" not in page:
                raise NoReplyError(f"{self.server} did not answer as a Kubernetes API server does")
            for item in page["items"] or ():
                yield {"apiVersion": page["apiVersion"], "kind": page["kind"].removesuffix("List"), **item}
            if not (token := page["metadata"].get("continue")):
                return
            paging["continue"] = token


def is_transient(status: int) -> bool:
    """Whether the server failed or was busy, so that asking again may get another answer."""
    return status >= 500 or status == 429


def network_cause(error: BaseException) -> str:
    """The innermost reason for a failed request, without the URL that outer ones quote."""
    while isinstance(error, urllib3.exceptions.HTTPError):
        inner = (getattr(error, "reason", None), error.__cause__, *error.args)
        if (cause := next((each for each in inner if isinstance(each, BaseException)), None)) is None:
            return "timed out" if isinstance(error, urllib3.exceptions.TimeoutError) else type(error).__name__
        error = cause
    if isinstance(error, ssl.SSLError) and "PEM lib" in str(error):
        return "the kubeconfig's client certificate or key can't be read"
    return getattr(error, "verify_message", None) or getattr(error, "strerror", None) or str(error)

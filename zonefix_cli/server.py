"""The bridge from uvicorn to the handlers. It does what the Functions host does: routing, and little else."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from zonefix_core.policy import Endpoint
from zonefix_core.review import MAX_BYTES
from zonefix_function.handlers import Reply, Webhook

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

_NOT_FOUND = Reply(404, b"not found\n")
_WRONG_METHOD = Reply(405, b"method not allowed\n")
_ENDPOINTS = {endpoint.value: endpoint for endpoint in Endpoint}


class App:
    def __init__(self, webhook: Webhook) -> None:
        self._webhook = webhook

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
        elif reply := await self._route(scope, receive):
            headers = [(b"content-type", reply.content_type.encode()), (b"content-length", b"%d" % len(reply.body))]
            await send({"type": "http.response.start", "status": reply.status, "headers": headers})
            await send({"type": "http.response.body", "body": reply.body})

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        self._webhook.telemetry.close()
        await send({"type": "lifespan.shutdown.complete"})

    async def _route(self, scope: Message, receive: Receive) -> Reply | None:
        route, _, token = scope["path"].strip("/").partition("/")
        if route == "healthz" and not token:
            return self._webhook.health() if scope["method"] == "GET" else _WRONG_METHOD
        if (endpoint := _ENDPOINTS.get(route)) is None:
            return _NOT_FOUND
        if scope["method"] != "POST":
            return _WRONG_METHOD
        declared = next((int(value) for name, value in scope["headers"] if name == b"content-length"), 0)
        if reply := self._webhook.turn_away(endpoint, token, declared):
            return reply
        body = await _read_body(receive)
        return None if body is None else self._webhook.review(endpoint, token, body)


async def _read_body(receive: Receive) -> bytes | None:
    """The body, cut soon after the limit, or None if the caller has gone."""
    pieces, size = [], 0
    while (message := await receive())["type"] == "http.request":
        pieces.append(message.get("body", b""))
        size += len(pieces[-1])
        if size > MAX_BYTES or not message.get("more_body"):
            return b"".join(pieces)
    return None

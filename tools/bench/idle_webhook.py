"""The baseline: a Python webhook on uvicorn that reads a review and allows it."""

import json

from zonefix_cli.server import Message, Receive, Send


async def app(scope: Message, receive: Receive, send: Send) -> None:
    body = b""
    while (message := await receive()).get("more_body"):
        body += message["body"]
    response = {"uid": json.loads(body + message["body"])["request"]["uid"], "allowed": True}
    reply = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(reply))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": reply})

"""The AdmissionReview wire format: bytes in, bytes out."""

import binascii
from typing import NamedTuple

from pydantic_core import from_json, to_json

from zonefix_core.documents import Json, dig

API_VERSION = "admission.k8s.io/v1"
# The API server accepts 3 MiB, an UPDATE carries the object twice, and 1 MiB covers the envelope.
MAX_BYTES = 7 * 1024 * 1024


class BadReviewError(Exception):
    """The caller's fault. The text never quotes the request."""


class Request(NamedTuple):
    uid: str
    group: str
    kind: str
    subresource: str
    operation: str
    namespace: str
    name: str
    dry_run: bool
    object: Json | None
    old: Json | None


class Response(NamedTuple):
    patch: list[Json]
    warnings: list[str]
    refusal: str = ""


def parse_request(body: bytes) -> Request:
    try:
        review = from_json(body, allow_inf_nan=False, cache_strings=False)
    except ValueError as error:
        too_deep = str(error).startswith("recursion limit")
        raise BadReviewError("the body is nested too deep" if too_deep else "the body is not JSON") from None
    if not (
        isinstance(review, dict)
        and review.get("apiVersion") == API_VERSION
        and review.get("kind") == "AdmissionReview"
        and isinstance(request := review.get("request"), dict)
    ):
        raise BadReviewError(f"the body is not an {API_VERSION} AdmissionReview with a request")
    if not (uid := _text(request.get("uid"))):
        raise BadReviewError("the review has no request.uid")
    obj, old = request.get("object"), request.get("oldObject")
    return Request(
        uid=uid,
        group=_text(dig(request, "kind", "group")),
        kind=_text(dig(request, "kind", "kind")),
        subresource=_text(request.get("subResource")),
        operation=_text(request.get("operation")),
        namespace=_text(request.get("namespace")),
        name=_text(request.get("name") or dig(obj, "metadata", "name") or dig(obj, "metadata", "generateName")),
        dry_run=request.get("dryRun") is True,
        object=obj if isinstance(obj, dict) else None,
        old=old if isinstance(old, dict) else None,
    )


def render_response(uid: str, response: Response) -> bytes:
    reply: Json = {"uid": uid, "allowed": not response.refusal}
    if response.refusal:
        reply["status"] = {"code": 403, "reason": "Forbidden", "message": response.refusal}
    if response.patch:
        reply["patchType"] = "JSONPatch"
        reply["patch"] = binascii.b2a_base64(to_json(response.patch), newline=False).decode()
    if response.warnings:
        reply["warnings"] = response.warnings
    return to_json({"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": reply})


def review_of(obj: Json, old: Json | None = None, *, uid: str, dry_run: bool = False) -> Json:
    """The review that an API server would send for this object."""
    group, _, version = obj["apiVersion"].rpartition("/")
    request = {
        "uid": uid,
        "kind": {"group": group, "version": version, "kind": obj["kind"]},
        "operation": "UPDATE" if old else "CREATE",
        "namespace": dig(obj, "metadata", "namespace") or "",
        "name": dig(obj, "metadata", "name") or "",
        "dryRun": dry_run,
        "object": obj,
        "oldObject": old,
    }
    return {"apiVersion": API_VERSION, "kind": "AdmissionReview", "request": request}


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""

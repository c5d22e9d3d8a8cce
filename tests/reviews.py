"""Sending reviews to the handlers, and reading the replies as an API server would."""

import base64
import json

import jsonpatch

from zonefix_core.policy import Endpoint
from zonefix_core.review import review_of
from zonefix_function.handlers import Webhook

TOKEN = "0123456789abcdef0123456789abcdef-token"
MERGED = [
    {"matchExpressions": [{"key": "topology.disk.csi.azure.com/zone", "operator": "In", "values": values}]}
    for values in (["eastus2-1", "eastus2-2", "eastus2-3", "eastus2-4"], [""])
]


def body_of(obj, old=None, **request):
    review = review_of(obj, old, uid="uid-1")
    review["request"].update(request)
    return json.dumps(review).encode()


def respond(obj, old=None, endpoint=Endpoint.MUTATE, settings=None, **request):
    reply = Webhook(settings or {}).review(endpoint, "", body_of(obj, old, **request))
    assert reply.status == 200, reply
    return json.loads(reply.body)["response"]


def patched(obj, response):
    return jsonpatch.apply_patch(obj, json.loads(base64.b64decode(response.get("patch", "W10="))))

"""Stand-ins for the webhook and the policy that do no work, so that only the API server's own is left."""

import base64
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tools.control_plane import ControlPlane, Json, object_path
from tools.local_policy import API_VERSION as POLICY_API_VERSION
from tools.local_policy import policy_merges
from tools.local_webhook import settle
from tools.processes import free_port, is_listening, running, wait_for
from zonefix_core import labels, samples
from zonefix_core.admission_policy import POLICY_RULE, policy_and_binding
from zonefix_core.webhook_config import API_VERSION, KINDS


@contextmanager
def idle_server(plane: ControlPlane) -> Iterator[str]:
    """The URL of `idle_webhook`, which has the plane's own certificate."""
    port, files = free_port(), plane.certificates
    command = [sys.executable, "-m", "uvicorn", "tools.bench.idle_webhook:app", f"--port={port}", "--lifespan=off"]
    command += [f"--ssl-certfile={files.cert}", f"--ssl-keyfile={files.key}", "--no-access-log", "--no-proxy-headers"]
    with running(command, plane.folder / "idle.log", lambda: is_listening(port)):
        yield f"https://127.0.0.1:{port}"


@contextmanager
def idle_webhook(plane: ControlPlane) -> Iterator[None]:
    """The least that a webhook can be: it has no match conditions, and makes no patch."""
    with idle_server(plane) as url:
        webhook = {
            "name": "idle.example.internal",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": url, "caBundle": base64.b64encode(plane.certificates.ca.read_bytes()).decode()},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["persistentvolumes"], "operations": ["CREATE"]}
            ],
        }
        header = {"apiVersion": API_VERSION, "kind": "MutatingWebhookConfiguration", "metadata": {"name": "idle"}}
        plane.create({**header, "webhooks": [webhook]})
        settle(plane)
        yield
        plane.delete(header)
        settle(plane)


def match_nothing(plane: ControlPlane) -> None:
    """Make the match condition of every webhook just `false`."""
    never = [{"op": "replace", "path": "/webhooks/0/matchConditions/0/expression", "value": "false"}]
    for kind in KINDS.values():
        collection = f"/apis/{API_VERSION}/{kind.lower()}s"
        for configuration in plane.request("GET", collection)["items"]:
            if configuration.get("webhooks"):
                plane.request("PATCH", f"{collection}/{configuration['metadata']['name']}", never)
    settle(plane)


@contextmanager
def constant_policy(plane: ControlPlane) -> Iterator[None]:
    """Our policy, but with `true` for its condition, and a patch that was worked out in advance."""
    policy, binding = policy_and_binding(POLICY_API_VERSION)
    policy["spec"] |= {
        "matchConditions": [{"name": "always", "expression": "true"}],
        "variables": [],
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": _constant_patch()}}],
    }
    plane.create(policy)
    plane.create(binding)
    wait_for(lambda: policy_merges(plane), "the policy to load")
    yield
    plane.delete(binding)
    plane.delete(policy)
    wait_for(lambda: not policy_merges(plane), "the policy to unload")


def make_policy_match_nothing(plane: ControlPlane) -> None:
    never = [{"op": "replace", "path": "/spec/matchConditions/0/expression", "value": "false"}]
    plane.request("PATCH", object_path(policy_and_binding(POLICY_API_VERSION)[0]), never)
    wait_for(lambda: not policy_merges(plane), "the policy to load")


def _constant_patch() -> str:
    terms = [samples.term(*samples.ZRS_ZONES[:-1]), samples.term("")]
    values = {
        "/spec/nodeAffinity/required/nodeSelectorTerms": f"[{', '.join(map(_cel_term, terms))}]",
        "/metadata/annotations": json.dumps({labels.FIXED: POLICY_RULE.id}),
    }
    operations = [f"JSONPatch{{op: 'add', path: '{path}', value: {value}}}" for path, value in values.items()]
    return f"[{', '.join(operations)}]"


def _cel_term(term: Json) -> str:
    fields = [f"'{name}': dyn({json.dumps(value)})" for name, value in term["matchExpressions"][0].items()]
    return f"{{'matchExpressions': [{{{', '.join(fields)}}}]}}"

"""The MutatingAdmissionPolicy that does `pv-zone-terms` inside the API server, and its binding."""

from zonefix_core.documents import Json
from zonefix_core.rules import pv_zone_terms
from zonefix_core.webhook_config import NOT_SKIPPED

POLICY_RULE = pv_zone_terms.RULE
GROUP = "admissionregistration.k8s.io"
POLICY_KIND, BINDING_KIND = "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"
POLICY_RESOURCE, BINDING_RESOURCE = "mutatingadmissionpolicies", "mutatingadmissionpolicybindings"
POLICY_NAME = BINDING_NAME = "zonefix-volumes"
# From this Kubernetes version the kinds are `v1` and always on. The two before have `v1beta1`, behind a feature gate.
FIRST_KUBERNETES_VERSION = (1, 36)
API_VERSIONS = ("v1", "v1beta1")


def policy_and_binding(api_version: str = API_VERSIONS[0]) -> list[Json]:
    def manifest(kind: str, name: str, spec: Json) -> Json:
        metadata = {"name": name, "labels": {"app.kubernetes.io/name": "zonefix"}}
        return {"apiVersion": f"{GROUP}/{api_version}", "kind": kind, "metadata": metadata, "spec": spec}

    return [
        manifest(POLICY_KIND, POLICY_NAME, _policy_spec()),
        manifest(BINDING_KIND, BINDING_NAME, {"policyName": POLICY_NAME}),
    ]


def _policy_spec() -> Json:
    volumes = {
        "apiGroups": [POLICY_RULE.target.group],
        "apiVersions": ["v1"],
        "resources": [POLICY_RULE.target.resource],
        "operations": list(POLICY_RULE.operations),
        "scope": "Cluster",
    }
    # These are owned as a whole, so a default that was left out would make a server-side apply conflict.
    constraints = {
        "resourceRules": [volumes],
        "objectSelector": NOT_SKIPPED,
        "namespaceSelector": {},
        "matchPolicy": "Equivalent",
    }
    variables = [{"name": name, "expression": cel} for name, cel in pv_zone_terms.POLICY_VARIABLES.items()]
    return {
        "failurePolicy": "Ignore",
        # A second look would follow every patch of its own. Terms that a later webhook splits are left to ours.
        "reinvocationPolicy": "Never",
        "matchConstraints": constraints,
        # Even an empty patch makes the API server encode the object, and run every mutating plugin again.
        "matchConditions": [{"name": "may-be-a-split-disk-volume", "expression": pv_zone_terms.POLICY_CONDITION}],
        "variables": variables,
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": pv_zone_terms.POLICY_PATCH}}],
    }

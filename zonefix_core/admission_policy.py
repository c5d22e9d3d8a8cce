"""The MutatingAdmissionPolicy that does `pv-zone-terms` inside the API server, and its binding."""

GROUP = "admissionregistration.k8s.io"
POLICY_KIND, BINDING_KIND = "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"
POLICY_RESOURCE, BINDING_RESOURCE = "mutatingadmissionpolicies", "mutatingadmissionpolicybindings"
POLICY_NAME = BINDING_NAME = "zonefix-volumes"
# From this Kubernetes version the kinds are `v1` and always on. The two before have `v1beta1`, behind a feature gate.
FIRST_KUBERNETES_VERSION = (1, 36)
API_VERSIONS = ("v1", "v1beta1")

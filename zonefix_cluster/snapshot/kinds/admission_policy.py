"""The admission policies that zonefix made, and their bindings."""

from typing_extensions import TypedDict

from zonefix_cluster.snapshot.kind import Kind
from zonefix_cluster.snapshot.objects import Object
from zonefix_core.documents import Json, dig


class BindingSpec(TypedDict, total=False):
    policyName: str


class Binding(Object, total=False):
    spec: BindingSpec


def _is_ours(obj: Json) -> bool:
    return str(dig(obj, "metadata", "name")).startswith("zonefix")


_GROUP = "admissionregistration.k8s.io"
_MERGE = "Whether zonefix's admission policy is installed"
_HOLD = "Whether an `--evict` that was cut short still keeps a pod away"

MUTATING = Kind(
    "MutatingAdmissionPolicy",
    _GROUP,
    "mutatingadmissionpolicies",
    Object,
    _MERGE,
    optional=True,
    discovered=True,
    keeps=_is_ours,
)
MUTATING_BINDING = Kind(
    "MutatingAdmissionPolicyBinding",
    _GROUP,
    "mutatingadmissionpolicybindings",
    Binding,
    _MERGE,
    optional=True,
    discovered=True,
    keeps=_is_ours,
)
VALIDATING = Kind(
    "ValidatingAdmissionPolicy",
    _GROUP,
    "validatingadmissionpolicies",
    Object,
    _HOLD,
    optional=True,
    discovered=True,
    keeps=_is_ours,
)
VALIDATING_BINDING = Kind(
    "ValidatingAdmissionPolicyBinding",
    _GROUP,
    "validatingadmissionpolicybindings",
    Binding,
    _HOLD,
    optional=True,
    discovered=True,
    keeps=_is_ours,
)

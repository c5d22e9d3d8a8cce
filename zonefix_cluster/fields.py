"""The fields of each kind that the commands read. A snapshot holds these and no others."""

from zonefix_cluster.shapes import QUANTITY, TIME, MapOf, Required
from zonefix_core import labels
from zonefix_core.documents import Json
from zonefix_core.webhook_config import RULES_ANNOTATION

SELECTED_NODE = "volume.kubernetes.io/selected-node"
DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"

_TEXT = Required(str)
_LABELS = MapOf(str)
_AMOUNTS = MapOf(QUANTITY)
_REQUIREMENTS = [{"key": _TEXT, "operator": _TEXT, "values": [str]}]
_NODE_SELECTOR = {"nodeSelectorTerms": [{"matchExpressions": _REQUIREMENTS, "matchFields": _REQUIREMENTS}]}
_LABEL_SELECTOR = {"matchLabels": _LABELS, "matchExpressions": _REQUIREMENTS}
_TAINTS = [{"key": _TEXT, "value": str, "effect": str}]
_CONDITIONS = [{"type": _TEXT, "status": str}]
_OWNERS = [{"apiVersion": str, "kind": _TEXT, "name": _TEXT, "controller": bool}]
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def _object(metadata: Json | None = None, **fields: object) -> Json:
    common = {"name": _TEXT, "labels": _LABELS}
    return {"apiVersion": str, "kind": str, "metadata": Required(common | (metadata or {})), **fields}


_RESOURCES = {"resources": {"requests": _AMOUNTS}}
_NEIGHBOURS = {
    _REQUIRED: [
        {
            "topologyKey": _TEXT,
            "labelSelector": _LABEL_SELECTOR,
            "namespaces": [str],
            "namespaceSelector": _LABEL_SELECTOR,
        }
    ]
}
_CLAIM_TEMPLATE = {"spec": {"storageClassName": str}}
_POD_SPEC = {
    "nodeName": str,
    "nodeSelector": _LABELS,
    "affinity": {
        "nodeAffinity": {_REQUIRED: _NODE_SELECTOR},
        "podAffinity": _NEIGHBOURS,
        "podAntiAffinity": _NEIGHBOURS,
    },
    "tolerations": [{"key": str, "operator": str, "value": str, "effect": str}],
    "topologySpreadConstraints": [
        {
            "topologyKey": _TEXT,
            "whenUnsatisfiable": str,
            "maxSkew": int,
            "minDomains": int,
            "labelSelector": _LABEL_SELECTOR,
            "matchLabelKeys": [str],
            "nodeAffinityPolicy": str,
            "nodeTaintsPolicy": str,
        }
    ],
    "volumes": [
        {
            "name": str,
            "persistentVolumeClaim": {"claimName": _TEXT},
            "ephemeral": {"volumeClaimTemplate": _CLAIM_TEMPLATE},
            "azureDisk": {"diskURI": str},
            "csi": {"driver": str},
        }
    ],
    "containers": [_RESOURCES],
    "initContainers": [{**_RESOURCES, "restartPolicy": str}],
    **_RESOURCES,
    "overhead": _AMOUNTS,
    "priorityClassName": str,
    "schedulerName": str,
    "schedulingGates": [{"name": _TEXT}],
}
_TEMPLATE = {"template": {"metadata": {"labels": _LABELS}, "spec": _POD_SPEC}}
_OWNED = {"namespace": str, "ownerReferences": _OWNERS}

POD = _object(
    {**_OWNED, "deletionTimestamp": TIME},
    spec=Required(_POD_SPEC),
    status={"phase": str, "reason": str, "conditions": [{"type": _TEXT, "status": str, "message": str}]},
)
WORKLOAD = _object(
    _OWNED,
    spec={
        "replicas": int,
        **_TEMPLATE,
        "jobTemplate": {"spec": _TEMPLATE},
        "volumeClaimTemplates": [_CLAIM_TEMPLATE],
        "persistentVolumeClaimRetentionPolicy": {"whenScaled": str},
    },
)
NAMESPACE = _object()
NODE = _object(
    spec={"unschedulable": bool, "taints": _TAINTS}, status={"allocatable": _AMOUNTS, "conditions": _CONDITIONS}
)
CLAIM = _object(
    {
        "namespace": str,
        "uid": str,
        "deletionTimestamp": TIME,
        "annotations": {SELECTED_NODE: str},
        "ownerReferences": _OWNERS,
    },
    spec={"volumeName": str, "storageClassName": str},
    status={"phase": str, "conditions": _CONDITIONS},
)
VOLUME = _object(
    {
        "uid": str,
        "creationTimestamp": TIME,
        "deletionTimestamp": TIME,
        "finalizers": [str],
        "annotations": _LABELS,
        "managedFields": [{"manager": str, "operation": str}],
    },
    spec={
        "csi": {"driver": str, "volumeHandle": str, "volumeAttributes": _LABELS},
        "azureDisk": {"diskName": str, "diskURI": str},
        "nodeAffinity": {"required": _NODE_SELECTOR},
        "claimRef": {"namespace": str, "name": str, "uid": str},
        "persistentVolumeReclaimPolicy": str,
        "storageClassName": str,
    },
    status={"phase": str},
    zonefix={"managedBy": str, "manifestIsMerged": bool},
)
STORAGE_CLASS = _object(
    {"creationTimestamp": TIME, "annotations": {DEFAULT_CLASS: str, labels.FIXED: str}},
    provisioner=str,
    parameters=_LABELS,
    volumeBindingMode=str,
    allowedTopologies=[{"matchLabelExpressions": [{"key": _TEXT, "values": [str]}]}],
)
ATTACHMENT = _object(spec={"nodeName": str, "source": {"persistentVolumeName": str}}, status={"attached": bool})
NODE_POOL = _object(
    {"deletionTimestamp": TIME},
    spec={
        "replicas": int,
        "limits": _AMOUNTS,
        "template": {"metadata": {"labels": _LABELS}, "spec": {"requirements": _REQUIREMENTS, "taints": _TAINTS}},
    },
    status={"resources": _AMOUNTS, "conditions": _CONDITIONS},
)
WEBHOOKS = _object(
    {"creationTimestamp": TIME, "annotations": {RULES_ANNOTATION: str}},
    webhooks=[
        {
            "name": _TEXT,
            "failurePolicy": str,
            "objectSelector": _LABEL_SELECTOR,
            "matchConditions": [{"name": str}],
            "rules": [{"apiGroups": [str], "resources": [str], "operations": [str], "scope": str}],
        }
    ],
)
# Only the two parts of Karpenter's schemas that tell its version.
_HINTS = {
    "spec": {"properties": {"disruption": {"properties": {"consolidationPolicy": {"enum": [str]}}}}},
    "status": {"properties": {"conditions": {}, "localDNSState": {}}},
}
DEFINITION = _object(spec={"versions": [{"schema": {"openAPIV3Schema": {"properties": _HINTS}}}]})

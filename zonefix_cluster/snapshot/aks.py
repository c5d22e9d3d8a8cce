"""Azure's record of the cluster and its agent pools, from `az aks show` or `az aks nodepool list`."""

from typing import Any, Required, get_type_hints

from typing_extensions import TypedDict, is_typeddict

from zonefix_cluster.snapshot.objects import Labels
from zonefix_cluster.snapshot.validation import InputError, Reader
from zonefix_core.documents import Json


class PowerState(TypedDict, total=False):
    code: str


class UpgradeSettings(TypedDict, total=False):
    maxSurge: str


class PoolRecord(TypedDict, total=False):
    name: Required[str]
    vmSize: str
    availabilityZones: list[str]  # Bare numbers. Absent or empty if the pool is non-zonal.
    enableAutoScaling: bool
    count: int
    minCount: int
    maxCount: int
    maxPods: int
    mode: str
    nodeLabels: Labels
    nodeTaints: list[str]
    osType: str
    scaleSetPriority: str
    powerState: PowerState
    provisioningState: str
    upgradeSettings: UpgradeSettings


class Sku(TypedDict, total=False):
    name: str
    tier: str


class NodeProvisioning(TypedDict, total=False):
    mode: str


class NatGateway(TypedDict, total=False):
    sku: str


class Network(TypedDict, total=False):
    loadBalancerSku: str
    outboundType: str
    natGatewayProfile: NatGateway


class AutoscalerProfile(TypedDict, total=False):
    balanceSimilarNodeGroups: str
    okTotalUnreadyCount: str
    maxTotalUnreadyPercentage: str


class AksRecord(TypedDict, total=False):
    """With only a list of pools, it has only `agentPoolProfiles`."""

    name: str
    resourceGroup: str
    location: str
    nodeResourceGroup: str
    currentKubernetesVersion: str
    sku: Sku
    nodeProvisioningProfile: NodeProvisioning
    networkProfile: Network
    autoScalerProfile: AutoscalerProfile
    agentPoolProfiles: list[PoolRecord]


_POOL = Reader(PoolRecord)
_CLUSTER = Reader(AksRecord)


def read_pool(document: object) -> PoolRecord:
    """Raises InputError."""
    return _POOL.read(_spelled_as(PoolRecord, document))


def read_aks(document: object) -> AksRecord:
    """Raises InputError."""
    if isinstance(document, list):
        return {"agentPoolProfiles": list(map(read_pool, document))}
    record = _spelled_as(AksRecord, document)
    if not isinstance(record, dict) or not isinstance(pools := record.pop("agentPoolProfiles", None), list):
        raise InputError("agentPoolProfiles is missing")
    return {**_CLUSTER.read(record), "agentPoolProfiles": list(map(read_pool, pools))}


def _spelled_as(declared: Any, value: object) -> Any:
    """The CLI and ARM differ in the case and hyphens of keys, and ARM keeps most of them under `properties`."""
    if not is_typeddict(declared) or not isinstance(value, dict):
        return value
    inner = value.get("properties")
    given: Json = {**value, **inner} if isinstance(inner, dict) else value
    by_spelling = {str(key).lower().replace("-", ""): each for key, each in given.items()}
    fields = get_type_hints(declared)
    return {name: _spelled_as(field, by_spelling.get(name.lower())) for name, field in fields.items()}

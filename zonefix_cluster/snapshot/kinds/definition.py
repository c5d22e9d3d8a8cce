"""Only the two parts of Karpenter's schemas that tell its version."""

from typing_extensions import TypedDict

from zonefix_cluster.snapshot.kind import Kind
from zonefix_cluster.snapshot.kinds.pod import Present
from zonefix_cluster.snapshot.objects import Object

POOL_DEFINITION = "nodepools.karpenter.sh"
NODE_CLASS_DEFINITION = "aksnodeclasses.karpenter.azure.com"


class Property(TypedDict, total=False):
    properties: "Properties"
    enum: list[str]


class Properties(TypedDict, total=False):
    spec: Property
    disruption: Property
    consolidationPolicy: Property
    status: Property
    conditions: Present
    localDNSState: Present


class Schema(TypedDict, total=False):
    openAPIV3Schema: Property


class DefinedVersion(TypedDict, total=False):
    schema: Schema


class DefinitionSpec(TypedDict, total=False):
    versions: list[DefinedVersion]


class Definition(Object, total=False):
    spec: DefinitionSpec


KIND = Kind(
    "CustomResourceDefinition",
    "apiextensions.k8s.io",
    "customresourcedefinitions",
    Definition,
    "Karpenter's version, which Node Auto Provisioning shows nowhere else",
    optional=True,
    only=(POOL_DEFINITION, NODE_CLASS_DEFINITION),
)

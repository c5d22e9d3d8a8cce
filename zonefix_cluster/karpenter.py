"""Which version of Karpenter's Azure provider a cluster runs, and what that changes."""

import re
from typing import NamedTuple

from zonefix_cluster import kinds
from zonefix_cluster.owners import template_of
from zonefix_cluster.state import Cluster, Version, is_finished
from zonefix_core.documents import Json, dig

_ZONE_0: Version = (1, 12, 0)
ALL_TERMS: Version = (1, 12, 1)
_EMPTY_IS_0: Version = (1, 14, 0)
_VERSION = re.compile(r"v?([0-9]{1,4})\.([0-9]{1,4})(?:\.([0-9]{1,4}))?(?:[-+][-+.\w]*)?")


class Karpenter(NamedTuple):
    version: Version
    name: str  # Such as "1.10.2" or "1.14 or later".
    source: str  # How the version is known.
    assumed: bool = False

    @property
    def reads_all_terms(self) -> bool:
        return self.version >= ALL_TERMS

    @property
    def non_zonal(self) -> str:
        """Its name for the zone of a machine that has none."""
        return "0" if self.version >= _ZONE_0 else ""

    @property
    def reads_empty_as_non_zonal(self) -> bool:
        """Whether it matches the "" that a non-zonal disk's volume asks for."""
        return not _ZONE_0 <= self.version < _EMPTY_IS_0


def parse_version(text: str) -> Version | None:
    match = _VERSION.fullmatch(text.strip())
    return (int(match[1]), int(match[2]), int(match[3] or 0)) if match else None


def detect(cluster: Cluster) -> Karpenter:
    if given := cluster.karpenter_version:
        return Karpenter(given, ".".join(map(str, given)), "from --karpenter-version")
    if tagged := _image_version(cluster):
        return Karpenter(tagged, ".".join(map(str, tagged)), "from its image tag")
    policies = _schema_part(cluster, kinds.POOL_DEFINITION, "spec", "disruption", "consolidationPolicy").get("enum")
    status = _schema_part(cluster, kinds.NODE_CLASS_DEFINITION, "status").get("properties")
    source = "judging by its CRDs"
    if policies and "Balanced" in policies:
        return Karpenter(_EMPTY_IS_0, "1.14 or later", source)
    if status and "localDNSState" not in status:
        return Karpenter((1, 11, 0), "before 1.12.1", source)
    if policies:
        return Karpenter(ALL_TERMS, "1.12.1 to 1.13" if status else "before 1.14", source)
    return Karpenter(_EMPTY_IS_0, "1.14 or later", "assumed; pass --karpenter-version if it is older", assumed=True)


def _image_version(cluster: Cluster) -> Version | None:
    specs = [template_of(each).get("spec", {}) for each in cluster.all(kinds.BY_NAME["Deployment"])]
    specs += [
        pod["spec"] for pod in cluster.all(kinds.POD) if "karpenter" in pod["metadata"]["name"] and not is_finished(pod)
    ]
    for spec in specs:
        for container in spec.get("containers", ()):
            repository, _, tag = container.get("image", "").partition("@")[0].rpartition(":")
            is_controller = repository.endswith(("karpenter", "controller", "karpenter-provider-azure"))
            if is_controller and (version := parse_version(tag)):
                return version
    return None


def _schema_part(cluster: Cluster, definition: str, *properties: str) -> Json:
    """That property, in the version of a CRD that says most about it."""
    path = [step for name in properties for step in ("properties", name)]
    versions = dig(cluster.get(kinds.DEFINITION, definition), "spec", "versions") or ()
    parts = [dig(each, "schema", "openAPIV3Schema", *path) or {} for each in versions]
    return max(parts, key=lambda part: len(repr(part)), default={})

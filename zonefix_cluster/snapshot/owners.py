"""Who owns an object: the place where a change must be made, or else it is changed back."""

from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.deploy_tools import ObjectOwner, Tool, deploy_tool_of, is_from_aks_release
from zonefix_cluster.snapshot.geography import geography_of
from zonefix_cluster.snapshot.kinds.pod_autoscaler import PodAutoscaler
from zonefix_cluster.snapshot.objects import Object, Reference, controller_reference, is_managed_by_aks, namespace_of
from zonefix_cluster.snapshot.workloads import find_controller, owners_of
from zonefix_core.documents import dig


def owner_of(cluster: Cluster, obj: Object) -> ObjectOwner | None:
    """AKS, an operator's resource, or the tool that deploys the object's top controller. None if no mark says."""
    chain = owners_of(cluster, obj)
    seen = [obj, *filter(None, (find_controller(cluster, each) for each in chain))]
    # AKS installs its add-ons with Helm and Flux, but those releases aren't the user's.
    if any(is_managed_by_aks(each) or is_from_aks_release(each) for each in seen):
        return ObjectOwner(Tool.AKS)
    if chain and chain[-1].kind not in kinds.BY_NAME:
        reference = controller_reference(seen[-1])
        api_version = reference.get("apiVersion", "") if reference and reference["kind"] == chain[-1].kind else ""
        return ObjectOwner(Tool.OPERATOR, chain[-1].name, chain[-1].namespace, chain[-1].kind, api_version)
    return deploy_tool_of(seen[-1])


def is_aks_own(cluster: Cluster, obj: Object) -> bool:
    """Whether AKS owns an object. In its namespaces it owns all that no release or application of the user's does."""
    owner, namespace = owner_of(cluster, obj), cluster.get(kinds.NAMESPACE, namespace_of(obj))
    if owner and owner.tool is Tool.AKS:
        return True
    is_in_its_namespace = namespace_of(obj) == "kube-system" or (namespace is not None and is_managed_by_aks(namespace))
    if not is_in_its_namespace or geography_of(cluster).other_cloud:
        return False
    return not (owner and owner.name and not owner.name.startswith("aks-"))


def autoscaler_of(cluster: Cluster, workload: Reference) -> PodAutoscaler | None:
    target = {"kind": workload.kind, "name": workload.name}
    nearby = (each for each in cluster.all(kinds.POD_AUTOSCALER) if namespace_of(each) == workload.namespace)
    return next((each for each in nearby if dig(each, "spec", "scaleTargetRef") == target), None)

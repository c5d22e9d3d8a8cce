"""Events, the autoscaler's status and Azure's records, as their sources print them."""

SECRET = "hunter2-planted"
SUBSCRIPTION = "00000000-0000-0000-0000-00000000000a"
NODE_GROUP = "MC_shop_prod_eastus2"
STATUS = """\
time: 2026-01-31 12:00:00.5 +0000 UTC
autoscalerStatus: Running
clusterWide: {health: {status: Healthy}}
nodeGroups:
- name: aks-apps-12345678-vmss
  health: {status: Healthy, cloudProviderTarget: 3, minSize: 1, maxSize: 3}
  scaleUp: {status: Backoff, backoffInfo: {errorCode: OutOfResource, errorMessage: no room}}
"""
STATUS_AS_TEXT = """\
Cluster-autoscaler status at 2026-01-31 12:00:00.5 +0000 UTC:
Cluster-wide:
  Health:      Healthy (ready=3 unready=0 notStarted=0 longNotStarted=0 registered=3 longUnregistered=0)

NodeGroups:
  Name:        aks-apps-12345678-vmss
  Health:      Healthy (ready=3 unready=0 registered=3 cloudProviderTarget=3 (minSize=1, maxSize=3))
  ScaleUp:     Backoff (ready=3 cloudProviderTarget=3)
"""


def event(name, reason, about, message="it failed"):
    metadata = about["metadata"]
    reference = {key: metadata[key] for key in ("name", "namespace", "uid") if key in metadata}
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": name, "namespace": metadata.get("namespace", "default")},
        "involvedObject": {"kind": about["kind"], **reference},
        "reason": reason,
        "message": message,
        "type": "Warning",
        "lastTimestamp": "2026-01-31T12:00:00Z",
    }


def config_map(name="cluster-autoscaler-status", namespace="kube-system", **data):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"status": STATUS, **data}}


def attachment(volume, node, attached=True):
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "VolumeAttachment",
        "metadata": {"name": f"{volume}-{node}"},
        "spec": {"attacher": "disk.csi.azure.com", "nodeName": node, "source": {"persistentVolumeName": volume}},
        "status": {"attached": attached},
    }


def disk_id(name, group=NODE_GROUP):
    return f"/subscriptions/{SUBSCRIPTION}/resourceGroups/{group}/providers/Microsoft.Compute/disks/{name}"


def provider_id(group=NODE_GROUP):
    scale_set = "providers/Microsoft.Compute/virtualMachineScaleSets/aks-apps-12345678-vmss/virtualMachines/0"
    return f"azure:///subscriptions/{SUBSCRIPTION}/resourceGroups/{group.lower()}/{scale_set}"


def disk(name, zone=None, sku="Premium_LRS", group=NODE_GROUP):
    """az leaves `zones` out for a disk that has none."""
    record = {"id": disk_id(name, group.upper()), "name": name, "location": "eastus2", "sku": {"name": sku}}
    return record | {"diskState": "Unattached", "tags": {"a": SECRET}} | ({"zones": [zone]} if zone else {})


def agent_pool(name="apps", zones=("1", "2", "3")):
    return {
        "name": name,
        "vmSize": "Standard_D4s_v5",
        "availabilityZones": list(zones) or None,
        "count": 3,
        "enableAutoScaling": True,
        "minCount": 1,
        "maxCount": 5,
        "mode": "User",
        "nodeLabels": {"team": "shop"},
        "nodeTaints": ["team=shop:NoSchedule"],
        "tags": {"a": SECRET},
    }


def managed_cluster(name="prod", node_group=NODE_GROUP):
    group = f"/subscriptions/{SUBSCRIPTION}/resourcegroups/shop"
    return {
        "id": f"{group}/providers/Microsoft.ContainerService/managedClusters/{name}",
        "name": name,
        "resourceGroup": "shop",
        "location": "eastus2",
        "nodeResourceGroup": node_group,
        "sku": {"name": "Base", "tier": "Standard"},
        "agentPoolProfiles": [agent_pool()],
        "autoScalerProfile": {"balanceSimilarNodeGroups": "false"},
        "networkProfile": {"outboundType": "loadBalancer", "podCidr": SECRET},
        "linuxProfile": {"ssh": {"publicKeys": [{"keyData": SECRET}]}},
        "servicePrincipalProfile": {"clientId": SECRET, "secret": SECRET},
        "httpProxyConfig": {"httpProxy": f"http://user:{SECRET}@proxy"},
    }

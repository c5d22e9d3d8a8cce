"""The Azure Disk driver behind the external provisioner and attacher. It refuses what they refuse."""

from tests.migrate.stand_ins.azure import Disk
from tests.migrate.stand_ins.controllers import AGAIN
from zonefix_core import samples
from zonefix_core.azure_disk import DEFAULT_SKU, DRIVER
from zonefix_core.documents import dig
from zonefix_core.zones import DISK_KEY

PROVISIONER_FINALIZER = "external-provisioner.volume.kubernetes.io/finalizer"
_ATTACHER_FINALIZER = "external-attacher/disk-csi-azure-com"
_DISKS = "/subscriptions/0/resourceGroups/nodes/providers/Microsoft.Compute/disks"
_SKUS = "Standard_LRS StandardSSD_LRS StandardSSD_ZRS Premium_LRS Premium_ZRS PremiumV2_LRS UltraSSD_LRS"
_PARAMETERS = (
    "skuname storageaccounttype location cachingmode subscriptionid resourcegroup diskiopsreadwrite diskmbpsreadwrite "
    "logicalsectorsize diskname diskencryptionsetid diskencryptiontype tags writeacceleratorenabled maxshares fstype "
    "kind perfprofile networkaccesspolicy publicnetworkaccess diskaccessid enablebursting useragent enableasyncattach "
    "zoned enableperformanceplus attachdiskinitialdelay tagvaluedelimiter csi.storage.k8s.io/fstype"
)


class RefusedError(Exception):
    pass


def gibibytes(quantity):
    return int(quantity.removesuffix("Gi"))


class Driver:
    def __init__(self, plane, azure):
        self._plane, self._azure = plane, azure
        self._provisioned, self._reported = set(), set()
        self._attached = {}

    def provision(self, claim, is_gone):
        metadata = claim["metadata"]
        is_ours = dig(metadata, "annotations", "volume.kubernetes.io/storage-provisioner") == DRIVER
        if is_gone or not is_ours or claim["spec"].get("volumeName") or metadata["uid"] in self._provisioned:
            return None
        storage_class = self._plane.request(
            "GET", f"/apis/storage.k8s.io/v1/storageclasses/{claim['spec']['storageClassName']}"
        )
        try:
            volume = self._create_disk(claim, storage_class)
        except RefusedError as refusal:
            self._report(claim, f"failed to provision volume with StorageClass: {refusal}")
            return AGAIN
        self._plane.create(volume)
        self._provisioned.add(metadata["uid"])
        return None

    def reclaim(self, volume, is_gone):
        if is_gone or dig(volume, "spec", "csi", "volumeHandle") not in self._azure.disks:
            return
        deletes = volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        phase, finalizers = volume["status"]["phase"], volume["metadata"].get("finalizers", [])
        if deletes and phase == "Released":
            disk = self._azure.disk_of(volume)
            if not disk.is_destroyed:
                disk.is_destroyed = True
                self._azure.tenants[disk.namespace].harm.append(
                    f"the disk of {volume['metadata']['name']} was destroyed"
                )
            self._set_finalizers(volume, [each for each in finalizers if each != PROVISIONER_FINALIZER])
            self._plane.delete(volume)
        elif deletes and phase == "Bound" and "deletionTimestamp" not in volume["metadata"]:
            self._set_finalizers(volume, list(dict.fromkeys([*finalizers, PROVISIONER_FINALIZER])))
        elif not deletes:
            self._set_finalizers(volume, [each for each in finalizers if each != PROVISIONER_FINALIZER])

    def attach(self, attachment, is_gone):
        if is_gone:
            return None
        name, node = attachment["spec"]["source"]["persistentVolumeName"], attachment["spec"]["nodeName"]
        if (uid := attachment["metadata"]["uid"]) not in self._attached:  # The volume may go before the attachment.
            self._attached[uid] = self._azure.disk_of(self._plane.request("GET", f"/api/v1/persistentvolumes/{name}"))
        disk = self._attached[uid]
        if "deletionTimestamp" in attachment["metadata"]:
            if self._azure.tenants[disk.namespace].detach_hangs:
                return AGAIN
            disk.node = "" if disk.node == node else disk.node
            self._set_finalizers(attachment, [])
        elif not attachment["metadata"].get("finalizers"):
            self._set_finalizers(attachment, [_ATTACHER_FINALIZER])
        elif not attachment["status"]["attached"]:
            if disk.is_destroyed or disk.node not in ("", node) or not node.endswith(disk.zone):
                return AGAIN
            disk.node = node
            self._plane.patch(attachment, {"status": {"attached": True}}, "status")
        return None

    def _create_disk(self, claim, storage_class):
        metadata, spec = claim["metadata"], claim["spec"]
        tenant, name = self._azure.tenants[metadata["namespace"]], f"pvc-{metadata['uid']}"
        given = storage_class.get("parameters", {})
        if attributes_class := spec.get("volumeAttributesClassName"):
            path = f"/apis/storage.k8s.io/v1/volumeattributesclasses/{attributes_class}"
            given = given | self._plane.request("GET", path)["parameters"]
        parameters = {key.lower(): value for key, value in given.items()}
        sku = parameters.get("skuname") or parameters.get("storageaccounttype") or DEFAULT_SKU
        _validate(parameters, sku, spec)
        size, data = gibibytes(spec["resources"]["requests"]["storage"]), []
        zone = "" if sku.endswith("_ZRS") else self._zone(claim, storage_class)
        if source := spec.get("dataSource"):
            data = self._restore(tenant, source["name"], size)
            zone = zone if tenant.restores_into is None else tenant.restores_into
        elif tenant.written[metadata["name"]]:
            tenant.harm.append(f"an empty disk was made for claim {metadata['name']}")

        disk_name = parameters.get("diskname", name).replace("${pvc.metadata.name}", metadata["name"])
        handle = f"{_DISKS}/{disk_name}"
        if handle in self._azure.disks:  # The driver's request is "create or update".
            tenant.harm.append(f"disk {disk_name} was overwritten")
        self._azure.disks[handle] = Disk(metadata["namespace"], sku, zone, parameters, size, data)

        attributes = {key: value for key, value in given.items() if not key.startswith("csi.storage.k8s.io/")}
        attributes |= {
            "csi.storage.k8s.io/pv/name": name,
            "csi.storage.k8s.io/pvc/name": metadata["name"],
            "csi.storage.k8s.io/pvc/namespace": metadata["namespace"],
            "requestedsizegib": str(size),
            "storage.kubernetes.io/csiProvisionerIdentity": "1-disk.csi.azure.com",
        }
        csi = {"driver": DRIVER, "volumeHandle": handle, "volumeAttributes": attributes}
        if file_system := parameters.get("fstype") or parameters.get("csi.storage.k8s.io/fstype"):
            csi["fsType"] = file_system
        volume = samples.volume(
            samples.split_terms() if sku.endswith("_ZRS") else [samples.term(zone)],
            name=name,
            annotations={"pv.kubernetes.io/provisioned-by": DRIVER},
        )
        volume["spec"] |= {
            "accessModes": spec["accessModes"],
            "capacity": {"storage": f"{size}Gi"},
            "claimRef": {key: metadata[key] for key in ("name", "namespace", "uid")},
            "csi": csi,
            "mountOptions": storage_class.get("mountOptions"),
            "persistentVolumeReclaimPolicy": storage_class["reclaimPolicy"],
            "storageClassName": storage_class["metadata"]["name"],
            "volumeAttributesClassName": attributes_class,
            "volumeMode": spec["volumeMode"],
        }
        return volume

    def _zone(self, claim, storage_class):
        if node := dig(claim, "metadata", "annotations", "volume.kubernetes.io/selected-node"):
            return self._plane.request("GET", f"/api/v1/nodes/{node}")["metadata"]["labels"][DISK_KEY]
        zone = dig(storage_class, "allowedTopologies", 0, "matchLabelExpressions", 0, "values", 0)
        if zone is None:
            return "eastus2-3"  # The provisioner picks any zone that has a node.
        return zone if "-" in zone else ""

    def _restore(self, tenant, snapshot, size):
        if snapshot not in tenant.snapshots:
            raise RefusedError(f"snapshot {snapshot} is not Ready")
        data, least = tenant.snapshots[snapshot]
        if size < least:
            raise RefusedError(f"requested volume size {size} is less than the size {least} for the source snapshot")
        if tenant.restore_error:
            raise RefusedError(tenant.restore_error)
        return list(data)

    def _report(self, claim, message):
        metadata = claim["metadata"]
        if (metadata["uid"], message) in self._reported:
            return
        self._reported.add((metadata["uid"], message))
        subject = {"kind": "PersistentVolumeClaim", **{key: metadata[key] for key in ("name", "namespace", "uid")}}
        event = {"involvedObject": subject, "reason": "ProvisioningFailed", "type": "Warning", "message": message}
        names = {"generateName": metadata["name"], "namespace": metadata["namespace"]}
        self._plane.create({"apiVersion": "v1", "kind": "Event", "metadata": names, **event})

    def _set_finalizers(self, obj, finalizers):
        if finalizers != obj["metadata"].get("finalizers", []):
            version = obj["metadata"]["resourceVersion"]
            self._plane.patch(obj, {"metadata": {"finalizers": finalizers, "resourceVersion": version}})


def _validate(parameters, sku, claim_spec):
    invalid = "rpc error: code = InvalidArgument desc ="
    if claim_spec.get("selector"):
        raise RefusedError("claim Selector is not supported")
    if "fstype" in parameters and "csi.storage.k8s.io/fstype" in parameters:
        raise RefusedError("fstype specified in parameters with both keys")
    for key in parameters.keys() - _PARAMETERS.split():
        raise RefusedError(f"{invalid} invalid parameter {key} in storage class")
    if sku not in _SKUS.split():
        raise RefusedError(f"{invalid} {sku} is not supported sku/storageaccounttype")
    if sku == "PremiumV2_LRS" and parameters.get("cachingmode", "None") != "None":
        raise RefusedError(f"{invalid} cachingMode is not supported for {sku}")
    if sku not in ("PremiumV2_LRS", "UltraSSD_LRS"):
        for key in parameters.keys() & {"diskiopsreadwrite", "diskmbpsreadwrite", "logicalsectorsize"}:
            raise RefusedError(f"rpc error: code = Internal desc = {key} is only applicable in UltraSSD_LRS")

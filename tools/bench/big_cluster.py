"""A large AKS cluster as `kubectl get -o json` prints it, with the bulk that real objects carry."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from tools import aks
from tools.control_plane import Json
from zonefix_core import samples
from zonefix_core.zones import BETA_KEY, STANDARD_KEY

NODES, PODS, PENDING, VOLUMES = 1_000, 30_000, 300, 10_000
_NAMESPACES = 100
_TIME = "2026-01-31T12:00:00Z"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_TOLERATIONS = [
    {"effect": "NoExecute", "key": f"node.kubernetes.io/{name}", "operator": "Exists", "tolerationSeconds": 300}
    for name in ("not-ready", "unreachable")
]


def write(path: Path, scale: float = 1.0) -> None:
    """The whole cluster, or a part of it with the same mix, as one List."""
    with path.open("w") as file:
        file.write('{\n    "apiVersion": "v1",\n    "items": [\n')
        for place, obj in enumerate(objects(scale)):
            text = json.dumps(obj, indent=4).replace("\n", "\n        ")
            file.write(f"{',' * bool(place)}\n        {text}")
        file.write('\n    ],\n    "kind": "List",\n    "metadata": {\n        "resourceVersion": ""\n    }\n}\n')


def objects(scale: float = 1.0) -> Iterator[Json]:
    yield from _Builder(scale).objects()


class _Builder:
    def __init__(self, scale: float) -> None:
        self._random = random.Random(5)
        self._scale = scale
        self._nodes = [f"aks-general-{number:05}" for number in range(round(NODES * scale))]
        self._pods = 0

    def objects(self) -> Iterator[Json]:
        yield from map(self._node, range(len(self._nodes)))
        yield samples.storage_class(metadata={"name": "managed-csi"})
        for name, zones in (("general", aks.ZONES), ("batch", aks.ZONES[:2])):
            spec = {"requirements": [{"key": STANDARD_KEY, "operator": "In", "values": list(zones)}]}
            yield self._object("karpenter.sh/v1", "NodePool", name, spec={"template": {"spec": spec}})
        for number in range(round(VOLUMES * self._scale) // 5):
            yield from self._stateful_set(number)
        while left := round(PODS * self._scale) - self._pods:
            # The first Deployment is large, which shows any cost that grows with a workload's square.
            size = (
                round(2000 * self._scale)
                if self._pods == round(VOLUMES * self._scale)
                else self._random.choice((2, 3, 6, 9, 30))
            )
            yield from self._deployment(self._pods, min(size, left))

    def _object(self, version: str, kind: str, name: str, metadata: Json | None = None, **fields: object) -> Json:
        common = {"creationTimestamp": _TIME, "name": name, "resourceVersion": str(self._random.getrandbits(28))}
        uid = f"{self._random.getrandbits(128):032x}"
        return {"apiVersion": version, "kind": kind, "metadata": {**common, "uid": uid, **(metadata or {})}, **fields}

    def _node(self, number: int) -> Json:
        labels = {f"kubernetes.azure.com/detail-{index}": "value" for index in range(25)}
        if number < 3:  # A non-zonal system pool.
            taint = {"key": "CriticalAddonsOnly", "value": "true", "effect": "NoSchedule"}
            node = aks.node(self._nodes[number], "0", labels, taints=[taint])
        else:
            node = aks.node(self._nodes[number], aks.ZONES[number % 3], labels | {"karpenter.sh/nodepool": "general"})
        size = {"cpu": "15740m", "memory": "60123456Ki", "pods": "110"}
        images = [{"names": [f"example.azurecr.io/app-{index}:1.2.3"], "sizeBytes": 10**8} for index in range(20)]
        node["status"] |= {"allocatable": size, "capacity": size, "images": images}
        return node

    def _node_in(self, zone: int) -> str:
        return self._nodes[3 * self._random.randrange(1, len(self._nodes) // 3) + zone]

    def _spec(self, app: str, number: int) -> Json:
        container = {
            "env": [{"name": f"SETTING_{index}", "value": f"value-{index}"} for index in range(4)],
            "image": f"example.azurecr.io/{app}:1.2.3",
            "imagePullPolicy": "IfNotPresent",
            "name": "app",
            "ports": [{"containerPort": 8080, "protocol": "TCP"}],
            "resources": {
                "limits": {"memory": "1Gi"},
                "requests": {"cpu": f"{100 + number % 7 * 50}m", "memory": "1Gi"},
            },
            "terminationMessagePath": "/dev/termination-log",
            "volumeMounts": [{"mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "name": "kube-api-access"}],
        }
        spec: Json = {"containers": [container], "dnsPolicy": "ClusterFirst", "schedulerName": "default-scheduler"}
        selector = {"matchLabels": {"app": app}}
        if number % 3 != 2:
            when = "ScheduleAnyway" if number % 3 == 0 else "DoNotSchedule"
            spec["topologySpreadConstraints"] = [samples.zone_spread(when, labelSelector=selector)]
        if number % 4 == 0:
            term = {"labelSelector": selector, "topologyKey": "kubernetes.io/hostname"}
            spec["affinity"] = {"podAntiAffinity": {_REQUIRED: [term]}}
        return spec

    def _workload(self, kind: str, name: str, metadata: Json, spec: Json, replicas: int) -> Json:
        labels = metadata["labels"]
        template = {"metadata": {"labels": labels}, "spec": spec}
        body = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        return self._object("apps/v1", kind, name, metadata, spec=body, status={"replicas": replicas})

    def _pod(self, name: str, owner: Json, zone: int, *volumes: Json) -> Json:
        token = {"name": "kube-api-access", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}
        spec = {**owner["spec"]["template"]["spec"], "tolerations": _TOLERATIONS, "volumes": [*volumes, token]}
        self._pods += 1
        status: Json
        if self._pods % (PODS // PENDING) == 0:
            if self._pods % 3 == 0:  # Too large for any node, each in its own way.
                spec["containers"] = [{"name": "app", "resources": {"requests": {"cpu": f"{16_000 + self._pods}m"}}}]
            condition = {"type": "PodScheduled", "status": "False", "message": "0/1000 nodes are available."}
            status = {"phase": "Pending", "conditions": [condition]}
        else:
            spec["nodeName"] = self._node_in(zone)
            names = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
            conditions = [
                {"lastProbeTime": None, "lastTransitionTime": _TIME, "status": "True", "type": each} for each in names
            ]
            container = {"containerID": f"containerd://{self._random.getrandbits(256):064x}", "ready": True}
            status = {"conditions": conditions, "containerStatuses": [container], "phase": "Running"}
        metadata = {key: owner["metadata"][key] for key in ("labels", "namespace")} | _owned_by(owner)
        return self._object("v1", "Pod", name, metadata, spec=spec, status=status)

    def _deployment(self, number: int, replicas: int) -> Iterator[Json]:
        app = f"web-{number}"
        metadata = {"namespace": f"team-{number % _NAMESPACES}", "labels": {"app": app, "pod-template-hash": "5d9c"}}
        spec = self._spec(app, number)
        yield (deployment := self._workload("Deployment", app, metadata, spec, replicas))
        yield (owner := self._workload("ReplicaSet", f"{app}-5d9c", metadata | _owned_by(deployment), spec, replicas))
        for replica in range(replicas):
            yield self._pod(f"{app}-5d9c-{replica}", owner, replica % 3)

    def _stateful_set(self, number: int) -> Iterator[Json]:
        app, namespace = f"db-{number}", f"team-{number % _NAMESPACES}"
        owner = self._workload(
            "StatefulSet", app, {"namespace": namespace, "labels": {"app": app}}, self._spec(app, number), 5
        )
        owner["spec"]["volumeClaimTemplates"] = [
            {"metadata": {"name": "data"}, "spec": {"storageClassName": "managed-csi"}}
        ]
        yield owner
        for replica in range(5):
            claim, name, zone = f"data-{app}-{replica}", f"pvc-{self._random.getrandbits(128):032x}", replica % 3
            if number % 7 < 3:
                volume = aks.volume(name, samples.split_terms())
            else:
                key = {"key": BETA_KEY} if number % 97 == 19 else {}
                volume = aks.volume(name, [samples.term(aks.ZONES[zone], **key)], "Premium_LRS")
            volume["spec"]["claimRef"] = {"kind": "PersistentVolumeClaim", "name": claim, "namespace": namespace}
            bound = {"phase": "Bound"}
            metadata = {"annotations": {"pv.kubernetes.io/provisioned-by": "disk.csi.azure.com"}}
            yield self._object("v1", "PersistentVolume", name, metadata, spec=volume["spec"], status=bound)
            spec = aks.claim(claim, name)["spec"]
            yield self._object("v1", "PersistentVolumeClaim", claim, {"namespace": namespace}, spec=spec, status=bound)
            yield self._pod(
                f"{app}-{replica}", owner, zone, {"name": "data", "persistentVolumeClaim": {"claimName": claim}}
            )


def _owned_by(owner: Json) -> Json:
    reference = {key: owner["metadata"][key] for key in ("name", "uid")}
    return {"ownerReferences": [{"apiVersion": "apps/v1", "controller": True, "kind": owner["kind"], **reference}]}

"""Runs `zonefix repair` in this process against the real control plane, with a hook around each request."""

import copy
import json
import secrets
import sys
from typing import NamedTuple

import pytest

from tests.reviews import MERGED
from tools import aks
from zonefix_cli.main import main
from zonefix_cli.sources.cluster.client import Client
from zonefix_core.samples import split_terms

REPLACE = ("--apply", "--replace")
PROVISIONER = "external-provisioner.volume.kubernetes.io/finalizer"
SPLIT = split_terms()
_SEND = Client.send


class Killed(BaseException):
    """Nothing in zonefix catches this, or writes on its way out."""


class Request(NamedTuple):
    method: str
    path: str
    body: object
    is_write: bool

    @property
    def step(self):
        """Which step of a replacement this write is."""
        if not self.is_write:
            return None
        if "persistentvolumeclaims" in self.path:
            return "nudge"
        if self.method != "PATCH":
            return {"DELETE": "delete", "POST": "create"}[self.method]
        metadata = self.body["metadata"]
        if "finalizers" in metadata or "managedFields" in metadata:
            return "finalizers" if "finalizers" in metadata else "managers"
        return "retain" if metadata["annotations"].get("zonefix/repairing") else "release"


class Result(NamedTuple):
    status: int
    volumes: dict
    stderr: str


class Lab:
    def __init__(self, plane, folder, monkeypatch, capsys):
        self.plane, self.folder, self._monkeypatch, self._capsys = plane, folder, monkeypatch, capsys
        self.journal = folder / "zonefix-journal"
        self.requests = []

    def new_name(self):
        return f"pvc-{secrets.token_hex(4)}"

    def manifest(self, terms=SPLIT, sku="Premium_ZRS"):
        volume = aks.volume(
            self.new_name(), terms, sku, persistentVolumeReclaimPolicy="Delete", mountOptions=["noatime"]
        )
        volume["metadata"] |= {
            "labels": {"team": "data"},
            "annotations": {"pv.kubernetes.io/provisioned-by": "disk.csi.azure.com"},
            "finalizers": [PROVISIONER, "kubernetes.io/pv-protection"],
        }
        return volume

    def bound(self, terms=SPLIT, sku="Premium_ZRS", namespace="default"):
        """A volume as the driver leaves it, and its claim."""
        volume = self.manifest(terms, sku)
        claim = aks.provision(self.plane, volume, namespace)
        return self.plane.get(volume), claim

    def disks(self, volume, sku, zone=None, location="eastus2"):
        record = {"id": volume["spec"]["csi"]["volumeHandle"].upper(), "location": location, "sku": {"name": sku}}
        record["diskState"] = "Unattached"
        path = self.folder / "disks.json"
        path.write_text(json.dumps([{**record, "zones": [zone] if zone else None}]))
        return "--disks", str(path)

    def repair(self, *arguments, around=lambda request, send: send(), kubeconfig=None):
        def send(client, method, path, body=None, **options):
            is_write = method != "GET" and "dryRun" not in (options.get("query") or {}) and "reviews" not in path
            self.requests.append(request := Request(method, path, body, is_write))
            return around(request, lambda: _SEND(client, method, path, body, **options))

        self.requests = []
        words = [each["metadata"]["name"] if isinstance(each, dict) else each for each in arguments]
        command = ["zonefix", "repair", *words, "-o", "json", "--kubeconfig", str(kubeconfig or self.plane.kubeconfig)]
        with self._monkeypatch.context() as patches:
            patches.setattr(Client, "send", send)
            patches.setattr(sys, "argv", command)
            self._capsys.readouterr()
            with pytest.raises(SystemExit) as ended:
                main()
        output = self._capsys.readouterr()
        assert "internal error" not in output.err
        volumes = {each["name"]: each for each in json.loads(output.out or '{"volumes": []}')["volumes"]}
        return Result(ended.value.code, volumes, output.err)

    def one(self, volume, *arguments, **options):
        """The exit status, and what is said of that volume."""
        result = self.repair(volume, *arguments, **options)
        assert result.volumes, result.stderr
        return result.status, result.volumes[volume["metadata"]["name"]]

    def kill(self, volume, *arguments, after):
        def die(request):
            raise Killed

        with pytest.raises(Killed):
            self.repair(volume, *arguments, around=once_after(after, die))

    @property
    def writes(self):
        return [each.step for each in self.requests if each.is_write]

    def assert_intact(self, original, claim, terms=MERGED):
        """It differs from the original only in its affinity, its server-set identity and our annotation."""
        expected, now = copy.deepcopy(original), self.plane.get(original)
        expected["spec"].pop("nodeAffinity", None)
        if terms:
            expected["spec"]["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
        if terms != original["spec"].get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms"):
            assert now["metadata"]["annotations"].pop("zonefix/repaired")
        for each in (expected, now):
            del each["status"]["lastPhaseTransitionTime"]
            for key in ("uid", "resourceVersion", "creationTimestamp"):
                del each["metadata"][key]
        assert now == expected
        claim_now = self.plane.get(claim)
        assert claim_now["status"]["phase"] == "Bound"
        assert claim_now["metadata"]["uid"] == claim["metadata"]["uid"]
        assert claim_now["metadata"]["annotations"] == claim["metadata"]["annotations"]


def once_after(step, action):
    """A hook that calls `action` right after the first write of that step."""
    pending = [action]

    def around(request, send):
        reply = send()
        if request.step == step and pending:
            pending.pop()(request)
        return reply

    return around

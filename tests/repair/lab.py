"""Runs `zonefix repair` in this process against the real control plane, with a hook around each request."""

import copy
import json
import secrets
import time
from contextlib import suppress
from typing import NamedTuple
from unittest import mock

import pytest

from tests.in_process import zonefix
from tests.reviews import MERGED
from tools import aks
from tools.processes import wait_for
from zonefix_cli.sources.cluster.client import Client, NoReplyError, Reply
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
        if self.path.endswith("/eviction"):
            return "evict"
        if "admissionregistration" in self.path:
            return "hold"
        if "/namespaces/" in self.path:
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


class Clock:
    """Stands in for the time module, so that minutes pass at once."""

    def __init__(self, real_pause=0):
        self._now, self._real_pause = 0, real_pause

    def monotonic(self):
        return self._now

    def sleep(self, seconds):
        self._now += seconds
        time.sleep(self._real_pause)


class User:
    def __init__(self, plane, name):
        self._plane, self._name = plane, name
        plane.kubectl("create", "serviceaccount", name)
        self.kubeconfig = plane.write_kubeconfig(name, {"token": plane.kubectl("create", "token", name).strip()})

    def allow(self, rights):
        """Resources by verb, each with commas between."""
        rules = [
            {"apiGroups": ["*"], "verbs": verbs.split(","), "resources": resources.split(",")}
            for verbs, resources in rights.items()
        ]
        name = f"{self._name}-{secrets.token_hex(2)}"
        header = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": name}}
        subject = {"kind": "ServiceAccount", "namespace": "default", "name": self._name}
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name}
        self._plane.create({**header, "kind": "ClusterRole", "rules": rules})
        self._plane.create({**header, "kind": "ClusterRoleBinding", "subjects": [subject], "roleRef": role})
        wanted = {"verb": rules[0]["verbs"][0], "resource": rules[0]["resources"][0]}
        review = {"spec": {"user": f"system:serviceaccount:default:{self._name}", "resourceAttributes": wanted}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_for(lambda: self._plane.request("POST", path, review)["status"]["allowed"], "the new rights")


class Lab:
    def __init__(self, plane, folder, *flags):
        self.plane, self.folder, self._flags = plane, folder, flags
        self.journal = folder / "zonefix-journal"
        self.requests = []

    def new_name(self):
        return f"pvc-{secrets.token_hex(4)}"

    def user(self, rights):
        user = User(self.plane, self.new_name())
        user.allow(rights)
        return user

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
        login = ("--kubeconfig", kubeconfig or self.plane.kubeconfig)
        with mock.patch.object(Client, "send", send):
            done = zonefix("repair", *words, *self._flags, "-o", "json", *login, cwd=self.folder)
        assert "internal error" not in done.stderr, done.stderr
        volumes = {each["name"]: each for each in json.loads(done.stdout or '{"volumes": []}')["volumes"]}
        return Result(done.returncode, volumes, done.stderr)

    def one(self, volume, *arguments, **options):
        """The exit status, and what is said of that volume."""
        result = self.repair(volume, *arguments, **options)
        assert result.volumes, result.stderr
        return result.status, result.volumes[volume["metadata"]["name"]]

    def kill(self, volume, *arguments, after, around=lambda request, send: send()):
        def die(request):
            raise Killed

        dying = once_after(after, die)
        with pytest.raises(Killed):
            self.repair(volume, *arguments, around=lambda request, send: dying(request, lambda: around(request, send)))

    def killed_after(self, writes, *arguments):
        """None, or the result if the run ended with fewer writes."""

        def around(request, send):
            reply = send()
            if len(self.writes) == writes:
                raise Killed
            return reply

        with suppress(Killed):
            return self.repair(*arguments, around=around)
        return None

    def rival(self, *arguments):
        """Another run, which a hook can start in the middle of this one."""
        return Lab(self.plane, self.folder).repair(*arguments)

    def forbidding(self, step):
        return lambda request, send: Reply(403, {"message": "not here"}, [], 0) if request.step == step else send()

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


def refused(send):
    return Reply(500, {"message": "etcd is unavailable"}, [], 0)


def reply_lost(send):
    send()
    raise NoReplyError("no reply")


def once_after(step, action):
    """A hook that calls `action` right after the first write of that step."""
    pending = [action]

    def around(request, send):
        reply = send()
        if request.step == step and pending:
            pending.pop()(request)
        return reply

    return around

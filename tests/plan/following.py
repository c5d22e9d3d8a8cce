"""Following a plan from its JSON alone: its commands as printed, and its manifests through their owners."""

import copy
import json
import shlex

import yaml

from tests.cluster import live
from tests.cluster.commands import printed_json
from tests.in_process import zonefix
from tests.plan.random_cluster import OPERATORS
from tests.remedies.agent_pools import require
from tests.remedies.carrying_out import carry_out
from zonefix_cluster.findings import Command
from zonefix_cluster.snapshot.aks import read_aks
from zonefix_core.documents import dig

_INPUT_FLAGS = ("--kubeconfig", "--context", "--aks", "--disks")
_PLACEMENT = ("affinity", "nodeSelector", "tolerations", "topologySpreadConstraints")


class Engineer:
    def __init__(self, plane, site):
        self._plane, self._site = plane, site
        marked = [each for each in site.objects if dig(each, "metadata", "annotations")]
        owned = [*marked, *(each.controller for each in site.workloads if each.owner)]
        self._sources = {(each["kind"], each["metadata"]["name"]): copy.deepcopy(each) for each in owned}
        self._owners = {each.name: each.owner for each in site.workloads}

    def ask(self, *command):
        aks, disks = self._fetch_records("given")
        return printed_json(*command, "--kubeconfig", self._plane.kubeconfig, *aks, *disks)[1]

    def _fetch_records(self, name):
        """Saves what az would print now. zonefix refuses a list of disks that the cluster has outgrown."""
        aks, disks = self._plane.folder / f"{name}-aks.json", self._plane.folder / f"{name}-disks.json"
        aks.write_text(json.dumps(self._site.pools.shown))
        disks.write_text(json.dumps(list(self._site.disks.values())))
        return ("--aks", str(aks)), ("--disks", str(disks))

    def follow(self, step):
        deploys = step["owner"] and step["manifest"]
        require(deploys or step["commands"], "the step has nothing to carry out")
        if deploys:
            self._deploy(step["owner"], yaml.safe_load(step["manifest"]))
        for command in step["commands"]:
            self._run(*shlex.split(command))

    def _run(self, program, *arguments):
        if program == "kubectl":
            target = next(each for each in reversed(arguments) if not each.startswith(("-", "{", "[")))
            require("patch" not in arguments or not self._owners[target.partition("/")[2]], "its owner would undo that")
            self._plane.kubectl(*arguments)
            return
        if "--azure" in arguments:  # It asks for the records that no file gives. A file that is named stays as it was.
            arguments = tuple(each for each in arguments if each != "--azure")
            aks, disks = self._fetch_records("from-azure")
            arguments += (*(aks if "--aks" not in arguments else ()), *(disks if "--disks" not in arguments else ()))
        if arguments[0] == "rebalance":
            done = zonefix(*arguments, "--apply")
            require(done.returncode == 0, done.stdout + done.stderr)
            return
        flags = {index + offset for index, each in enumerate(arguments) if each in _INPUT_FLAGS for offset in (0, 1)}
        arguments = tuple(each for index, each in enumerate(arguments) if index not in flags)
        cluster = None
        if program == "zonefix":
            cluster = live.read(self._plane)
            cluster.aks = read_aks(copy.deepcopy(self._site.pools.shown))
            cluster.disks.add(list(self._site.disks.values()))
        carry_out(self._plane, self._site, cluster, Command(program, arguments))

    def _deploy(self, owner, manifest):
        kind, name, spec = manifest["kind"], manifest["metadata"]["name"], manifest["spec"]
        tool = owner["kind"] if owner["tool"] == "operator" else owner["tool"]
        require((tool, owner["name"]) == (self._owners[name], name), "that isn't its owner")
        if kind in OPERATORS:
            require(manifest["apiVersion"] == OPERATORS[kind], "no such resource")
            kind, spec = "StatefulSet", _as_stateful_set(kind, spec)
        self._plane.patch(self._sources[kind, name], {"spec": spec})


def _as_stateful_set(kind, spec):
    """What an operator makes of the fields of its resource."""
    replicas = {"replicas": spec.pop("replicas")} if "replicas" in spec else {}
    if kind == "RabbitmqCluster" and spec:
        require(spec.keys() == {"override"}, f"a {kind} has no such field")
        spec = spec["override"]["statefulSet"]["spec"]["template"]["spec"]
        require(spec.pop("containers", None) == [], "its schema requires containers, and none leaves them as they are")
    require(spec.keys() <= set(_PLACEMENT), f"a {kind} has no such field")
    return {**replicas, "template": {"spec": spec}}

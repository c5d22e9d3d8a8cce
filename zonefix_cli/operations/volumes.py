"""Every request that a repair makes. None of them can delete a claim, a pod or a disk."""

import secrets

from zonefix_cli.errors import CommandError
from zonefix_cli.sources.cluster.client import MERGE_PATCH, ApiError, Client, Reply, is_transient
from zonefix_cluster import kinds
from zonefix_cluster.repair.change import FIELD_MANAGER, affinity
from zonefix_cluster.repair.obstacles import POLICY
from zonefix_cluster.repair.plan import is_always_editable
from zonefix_cluster.state import Cluster, name_of, namespace_of
from zonefix_core import labels
from zonefix_core.documents import Json, dig
from zonefix_core.views import VOLUME, Term

NUDGE = "zonefix/nudge"
_VOLUMES = VOLUME.collection()
_WRITE = {"fieldManager": FIELD_MANAGER}
_DRY_RUN = {**_WRITE, "dryRun": "All"}


def _claim_path(namespace: str, name: str) -> str:
    return f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/{name}"


def _unchanged_since(obj: Json) -> Json:
    return {key: obj["metadata"][key] for key in ("uid", "resourceVersion")}


class Volumes:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._affinity_is_immutable = False

    def cluster_id(self) -> str:
        uid: str = self._client.request("GET", "/api/v1/namespaces/kube-system")["metadata"]["uid"]
        return uid

    def all(self) -> list[Json]:
        return list(self._client.items(_VOLUMES))

    def get(self, name: str) -> Json | None:
        return self._client.find(f"{_VOLUMES}/{name}")

    def claim_of(self, volume: Json) -> Json | None:
        """The very claim that a volume is bound to, not another of the same name."""
        reference = volume["spec"]["claimRef"]
        claim = self._client.find(_claim_path(reference["namespace"], reference["name"]))
        return claim if claim and claim["metadata"]["uid"] == reference["uid"] else None

    def surroundings(self, volume: Json) -> Cluster:
        """The attachments, claim and pods that decide whether a volume is in use, as they are now."""
        cluster = Cluster()
        objects = list(self._client.items("/apis/storage.k8s.io/v1/volumeattachments"))
        if namespace := dig(volume, "spec", "claimRef", "namespace"):
            objects += filter(None, [self._client.find(_claim_path(namespace, volume["spec"]["claimRef"]["name"]))])
            objects += self._client.items(f"/api/v1/namespaces/{namespace}/pods")
        for each in objects:
            cluster.add(each)
        cluster.listed.add(kinds.CLAIM.name)
        return cluster

    def patch(self, volume: Json, patch: Json) -> None:
        """Conflicts unless the volume is still exactly as the caller saw it."""
        body = {**patch, "metadata": {**patch.get("metadata", {}), **_unchanged_since(volume)}}
        self._client.request("PATCH", f"{_VOLUMES}/{name_of(volume)}", body, query=_WRITE, content_type=MERGE_PATCH)

    def delete(self, volume: Json) -> None:
        if volume["spec"][POLICY] != "Retain":
            raise CommandError("refusing to delete a volume that is not set to Retain")
        self._client.request("DELETE", f"{_VOLUMES}/{name_of(volume)}", {"preconditions": _unchanged_since(volume)})

    def create(self, volume: Json) -> None:
        self._client.request("POST", _VOLUMES, volume, query=_WRITE)

    def nudge(self, claim: Json, *, on: bool) -> Json:
        """Any change to a claim makes the controller look at it now, rather than within 15 s."""
        metadata = {"uid": claim["metadata"]["uid"], "annotations": {NUDGE: secrets.token_hex(4) if on else None}}
        path = _claim_path(namespace_of(claim), name_of(claim))
        reply = self._client.send("PATCH", path, {"metadata": metadata}, query=_WRITE, content_type=MERGE_PATCH)
        if is_transient(reply.status):
            raise ApiError(reply.status, reply.message)
        return reply.body if reply.ok else claim  # If a policy refuses, it only takes longer.

    def can_edit(self, volume: Json, terms: list[Term]) -> bool:
        """Whether this API server lets the affinity change in place."""
        predicted = is_always_editable(volume, terms)
        if self._affinity_is_immutable and not predicted:
            return False
        # With the skip label, or our own webhook could turn the edit into one that changes nothing.
        skip = {"labels": {labels.SKIP: "true"}}
        reply = self._try_patch(volume, {"metadata": skip, "spec": {"nodeAffinity": affinity(terms)}})
        if reply.status == 422 and "immutable" in str(reply.body.get("message")):
            self._affinity_is_immutable |= not predicted
            return False
        if is_transient(reply.status):
            raise ApiError(reply.status, f"a dry run on volume {name_of(volume)} failed: {reply.message}")
        # A policy's refusal of the edit is no reason to get around it by replacing the volume.
        return predicted if reply.status == 404 or "cannot patch resource" in reply.message else True

    def rehearse(self, volume: Json, replacement: Json) -> str:
        """Why the steps that follow the deletion would fail, if they would."""
        other_name = {**replacement["metadata"], "name": f"zonefix-dry-run-{secrets.token_hex(4)}"}
        renamed = self._client.send("POST", _VOLUMES, {**replacement, "metadata": other_name}, query=_DRY_RUN)
        if not renamed.ok:
            return f"the cluster would refuse the new volume: {renamed.message}"
        if renamed.body["spec"] != replacement["spec"]:
            return "an admission webhook or policy would change the new volume's spec"
        # A policy may go by the name. Admission comes before storage, so "already exists" means admitted.
        named = self._client.send("POST", _VOLUMES, replacement, query=_DRY_RUN)
        if not named.ok and named.status != 409:
            return f"the cluster would refuse the new volume: {named.message}"
        cleared = self._try_patch(volume, {"metadata": {"finalizers": None}, "spec": {POLICY: "Retain"}})
        return "" if cleared.ok else f"the cluster would refuse to clear its finalizers: {cleared.message}"

    def require_rights(self, edits: bool, replaced_in: set[str]) -> None:
        """`replaced_in` has the namespaces of the claims of volumes to replace, and "" for an unclaimed one."""
        verbs = ("get", "patch", "create", "delete") if replaced_in else ("get", "patch") if edits else ()
        needed = [(verb, kinds.VOLUME, "") for verb in verbs] + [("list", kinds.ATTACHMENT, "")] * bool(replaced_in)
        for namespace in sorted(replaced_in - {""}):
            needed += [
                ("get", kinds.CLAIM, namespace),
                ("patch", kinds.CLAIM, namespace),
                ("list", kinds.POD, namespace),
            ]
        missing = []
        for verb, kind, namespace in needed:
            attributes = {"verb": verb, "group": kind.group, "resource": kind.resource, "namespace": namespace}
            path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
            if not self._client.request("POST", path, {"spec": {"resourceAttributes": attributes}})["status"][
                "allowed"
            ]:
                missing.append(f"{verb} {kind.resource}{f' in {namespace}' if namespace else ''}")
        if missing:
            raise CommandError(f"nothing was changed, because you may not {', '.join(missing)}")

    def _try_patch(self, volume: Json, patch: Json) -> Reply:
        path = f"{_VOLUMES}/{name_of(volume)}"
        return self._client.send("PATCH", path, patch, query=_DRY_RUN, content_type=MERGE_PATCH)

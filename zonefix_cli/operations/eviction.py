"""The reads and dry runs that an eviction's steps go by. See `zonefix_cluster.operations.eviction`."""

import time
from urllib.parse import quote

from zonefix_cli.operations.api import Api
from zonefix_cli.sources.cluster.client import ApiError
from zonefix_cluster.operations import hold, replicas, requests
from zonefix_cluster.operations.eviction import Eviction, Stage, StoppedPod, Surroundings, eviction_of
from zonefix_cluster.operations.hold import Hold, SeenHold
from zonefix_core.documents import Json, dig

_ATTACHMENTS = "/apis/storage.k8s.io/v1/volumeattachments"


def observe_eviction(api: Api, eviction: Eviction, *, interrupted: bool = False) -> Surroundings:
    stage = eviction.stage
    if stage is Stage.OVER:
        return Surroundings([], [], [], [])
    pods: list[Json] = []
    if stage is not Stage.HOLDING:
        pods = list(api.client.items(requests.collection_path("v1", "Pod", eviction.namespace)))
    # A disk is attached only for a pod. So under a hold, which may last hours, the whole cluster's aren't listed.
    attachments: list[Json] = []
    if stage is Stage.EMPTYING or (stage is Stage.FREE and not eviction.may_hold):
        attachments = [
            each
            for each in api.client.items(_ATTACHMENTS)
            if dig(each, "spec", "source", "persistentVolumeName") in eviction.volumes
        ]
    holds: list[SeenHold] = []
    if stage is not Stage.RETURNING:
        holds = [_observe_hold(api, each, stage) for each in eviction.holds]
    controllers: list[Json] = []
    if eviction.may_evict and stage not in (Stage.HOLDING, Stage.FREE):
        controllers = _controllers(api, eviction, pods)
    refusal = _eviction_refusal(api, eviction.users(pods)) if eviction.may_evict and stage is Stage.QUEUED else ""
    return Surroundings(holds, pods, attachments, controllers, refusal, time.time(), interrupted)


def against_holding(api: Api, namespace: str, claim: str) -> str:
    """Why the cluster would take no hold from this user, as on AKS Automatic. "" if it would."""
    if missing := api.missing_rights(hold.RIGHTS):
        return f"you may not {', '.join(f'{right.verb} {right.resource}' for right in missing)}"
    trial = Hold(namespace, claim, "dry-run", [])
    for obj in (trial.policy(), trial.binding()):
        reply = api.dry_run(requests.create(obj))
        if reply.status == 404:
            return "it has no ValidatingAdmissionPolicy, which needs Kubernetes 1.30"
        if not reply.ok and reply.status != 409:  # Admission comes before storage, so "already exists" means admitted.
            return reply.message
    return ""


def _observe_hold(api: Api, wanted: Hold, stage: Stage) -> SeenHold:
    seen = SeenHold(wanted, api.client.find(wanted.path(hold.POLICY)), api.client.find(wanted.path(hold.BINDING)))
    is_coming = stage is Stage.HOLDING and not seen.missing_object
    is_going = stage is Stage.RELEASING and not seen.own_objects
    if not (is_coming or is_going):
        return seen
    claims = requests.collection_path("v1", "PersistentVolumeClaim", wanted.namespace)
    claim = api.client.find(f"{claims}/{wanted.claim}")
    # The API server's refusal names the policy.
    return seen._replace(refuses=claim is not None and wanted.name in api.dry_run(wanted.probe(claim)).message)


def _controllers(api: Api, eviction: Eviction, pods: list[Json]) -> list[Json]:
    stopped = [*eviction.pods, *map(StoppedPod.of, eviction.users(pods))]
    found = []
    for kind, name in sorted({(pod.controller_kind, pod.controller_name) for pod in stopped if pod.controller_kind}):
        collection = requests.collection_path("apps/v1", kind, eviction.namespace)
        if controller := api.client.find(f"{collection}/{quote(name, safe='')}"):
            found.append(controller)
    return found


def _eviction_refusal(api: Api, pods: list[Json]) -> str:
    for pod in pods:
        if replicas.is_terminating(pod):
            continue
        request = eviction_of(pod)
        # Not `api.dry_run`: a budget says no with 429, and two budgets for one pod with 500.
        reply = api.client.send(request.method, request.path, request.body, query={"dryRun": "All"})
        if reply.status > 500:
            raise ApiError(reply.status, f"a dry run of {request.method} {request.path} failed: {reply.message}")
        if not reply.ok and reply.status not in (404, 409):
            return f"{reply.message} {dig(reply.body, 'details', 'causes', 0, 'message') or ''}".strip()
    return ""

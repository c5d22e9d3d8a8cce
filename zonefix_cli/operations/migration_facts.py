"""Reading what a migration's plan needs of a live cluster, beyond what every command reads."""

from collections.abc import Iterable, Sequence

from zonefix_cli.errors import CommandError
from zonefix_cli.operations.api import Api
from zonefix_cli.operations.eviction import against_holding
from zonefix_cli.operations.journal import new_record_id
from zonefix_cli.operations.retries import patiently
from zonefix_cli.sources.cluster.client import ApiError
from zonefix_cluster.migrate import manifests, parameters
from zonefix_cluster.migrate.plan import LiveFacts
from zonefix_cluster.operations.requests import collection_path
from zonefix_cluster.operations.targets import Selected
from zonefix_cluster.snapshot.objects import key_of, name_of
from zonefix_core.azure_disk import DRIVER
from zonefix_core.documents import Json, dig, quote

_STORAGE = "storage.k8s.io/v1"
_NO_CONTROLLER = (
    "the cluster has no snapshot controller; switch it on with `az aks update --enable-snapshot-controller`"
)


def read_facts(api: Api, selected: Sequence[Selected], snapshot_class: str | None) -> LiveFacts:
    return patiently(lambda: _read(api, selected, snapshot_class))


def _read(api: Api, selected: Sequence[Selected], named_class: str | None) -> LiveFacts:
    keys = {(each.namespace, each.claim) for each in selected if each.claim}
    claims = {
        key_of(claim): claim
        for namespace in sorted({namespace for namespace, _ in keys})
        for claim in api.client.items(collection_path("v1", "PersistentVolumeClaim", namespace))
        if key_of(claim) in keys
    }
    # An old volume still names its claim, so this finds those of an undo too.
    volumes = {
        name_of(volume): volume
        for volume in api.client.items(collection_path("v1", "PersistentVolume"))
        if (dig(volume, "spec", "claimRef", "namespace"), dig(volume, "spec", "claimRef", "name")) in keys
    }
    attributes_classes = {}
    if any(volume["spec"].get("volumeAttributesClassName") for volume in volumes.values()):
        attributes_classes = _by_name(api.client.items(collection_path(_STORAGE, "VolumeAttributesClass")))
    can_snapshot = bool(api.client.find(f"/apis/{manifests.SNAPSHOT_API}"))
    found_class = _snapshot_class(api, named_class) if can_snapshot else None
    return LiveFacts(
        run=new_record_id(),
        claims=claims,
        volumes=volumes,
        classes=_by_name(api.client.items(collection_path(_STORAGE, "StorageClass"))),
        attributes_classes=attributes_classes,
        snapshot_class=found_class or manifests.OUR_SNAPSHOT_CLASS,
        has_snapshot_class=found_class is not None,
        against_snapshots="" if can_snapshot else _NO_CONTROLLER,
        against_holding=against_holding(api, *min(keys)) if keys else "",
    )


def _snapshot_class(api: Api, named: str | None) -> str | None:
    """None if ours is to be made."""
    try:
        classes = _by_name(api.client.items(collection_path(manifests.SNAPSHOT_API, "VolumeSnapshotClass")))
    except ApiError as error:
        if error.status != 403:
            raise
        return named  # A plan needs no such right, and --apply checks for it.
    if named is None:
        suitable = sorted(name for name, each in classes.items() if _suits(each))
        if not suitable and manifests.OUR_SNAPSHOT_CLASS in classes:
            raise CommandError(f"snapshot class {manifests.OUR_SNAPSHOT_CLASS} doesn't suit; give --snapshot-class")
        return next(iter(suitable), None)
    if dig(classes.get(named), "driver") != DRIVER:
        others = ", ".join(sorted(name for name, each in classes.items() if each.get("driver") == DRIVER))
        raise CommandError(f"{DRIVER} has no snapshot class {quote(named)}" + (f"; it has {others}" if others else ""))
    return named


def _suits(snapshot_class: Json) -> bool:
    """Another may copy to another region, take full snapshots, or keep Azure's snapshot when the object is deleted."""
    given = snapshot_class.get("parameters") or {}
    is_plain = not parameters.value_of(given, "location") and parameters.value_of(given, "incremental") != "false"
    return is_plain and (snapshot_class.get("driver"), snapshot_class.get("deletionPolicy")) == (DRIVER, "Delete")


def _by_name(objects: Iterable[Json]) -> dict[str, Json]:
    return {name_of(each): each for each in objects}

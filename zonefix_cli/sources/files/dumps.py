"""Snapshots, `kubectl get` output and `az disk list` output."""

from typing import Any

from zonefix_cli.sources.files.json_reader import looks_like_json, read_json
from zonefix_cli.sources.files.text import MIB, FileError, display_name, read_text
from zonefix_cli.sources.files.yaml_reader import read_yaml
from zonefix_cluster.disks import Disks
from zonefix_cluster.shapes import InputError
from zonefix_cluster.state import Cluster
from zonefix_core.documents import Json

MAX_BYTES = 2048 * MIB
_NOT_A_DUMP = "this is not the output of zonefix snapshot, or of kubectl get with -o json or -o yaml"


def read_dump(path: str) -> Cluster:
    cluster = Cluster()
    try:
        for document in _documents(path):
            _add(cluster, document)
    except InputError as error:
        raise FileError(display_name(path), None, str(error)) from None
    return cluster


def read_disks(path: str, disks: Disks) -> None:
    try:
        for document in _documents(path):
            disks.add(document)
    except InputError as error:
        raise FileError(display_name(path), None, f"{error}; give the whole output of az disk list -o json") from None


def _documents(path: str) -> list[Any]:
    name, text = display_name(path), read_text(path, MAX_BYTES)
    read = read_json if looks_like_json(text) else read_yaml
    if not (documents := [value for value, _ in read(text, name) if value is not None]):
        raise InputError("the file is empty")
    return documents


def _add(cluster: Cluster, document: Any) -> None:
    if isinstance(document, list):  # As `jq .items` gives.
        document = {"kind": "List", "items": document}
    if not isinstance(document, dict):
        raise InputError(_NOT_A_DUMP)
    kind = document.get("kind")
    if isinstance(kind, str) and kind.endswith("List") and (kind == "List" or "items" in document):
        _add_list(cluster, document, kind.removesuffix("List"))
    elif "items" in document:
        # kubectl writes the kind after the items, which is the only sign that YAML was cut off.
        raise InputError("it is cut off: the `kind: List` that follows the items is missing")
    elif kind is None:
        raise InputError(f"it is cut off, or {_NOT_A_DUMP}")
    else:
        cluster.add(document)


def _add_list(cluster: Cluster, document: Json, item_kind: str) -> None:
    if "zonefix" in document:
        cluster.read_snapshot_header(document)
    items = document.get("items", "absent")
    if not isinstance(items, list | None):
        raise InputError("items should be a list")
    if isinstance(metadata := document.get("metadata"), dict) and metadata.get("continue"):
        raise InputError("it is cut off: this is one page of a longer list")
    if item_kind:
        cluster.listed.add(item_kind)
    for index, item in enumerate(items or ()):
        if not isinstance(item, dict):
            raise InputError(f"items[{index}] should be a mapping")
        if "kind" not in item and item_kind:
            item |= {"apiVersion": document.get("apiVersion"), "kind": item_kind}
        if not isinstance(item.get("kind"), str):
            raise InputError(f"items[{index}].kind should be text")
        if item["kind"] == "List":
            raise InputError(f"items[{index}] is a list within a list; put the lists one after another instead")
        cluster.add(item)
        items[index] = None  # type: ignore[index]  # The original is several times the size of what was kept.

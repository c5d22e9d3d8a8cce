"""The files of a support bundle, or of `kubectl cluster-info dump --output-directory`."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from zonefix_cli.sources.files.text import FileError

_SUFFIXES = (".json", ".yaml", ".yml")
_PACKED_SUFFIXES = (".gz", ".zip", ".bz2", ".xz", ".zst")
_PLAIN_SUFFIXES = ("", ".txt", ".out")
_LOG = "logs.txt"  # Where `kubectl cluster-info dump` puts a pod's.
_OPENING_BYTES = 64
_KUBECTL_OPENING = re.compile(r'apiVersion: |\{\s*"(apiVersion|kind)":')


def is_folder(path: str) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (unlike Path.is_dir, it never raises)


def files_in(folder: str) -> Iterator[str]:
    """The files at any depth that may hold objects, in a fixed order. Logs and hidden files are left out."""

    def unreadable(error: OSError) -> None:
        raise FileError(error.filename, None, error.strerror or "can't be read")

    visited = set()
    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:  # Links may lead in a circle.
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(each for each in names if not each.startswith(".")):
            path = Path(parent, name)
            if _may_hold_objects(path):
                yield str(path)


def _may_hold_objects(path: Path) -> bool:
    if _is_named_as_json_or_yaml(path):
        # A pipe would never end. A broken link is given, so that reading it fails aloud.
        return path.is_file() or not path.exists()
    return path.suffix.lower() in _PLAIN_SUFFIXES and path.name != _LOG and path.is_file() and _opens_as_objects(path)


def _is_named_as_json_or_yaml(path: Path) -> bool:
    """True for `pods.json.gz` too, which must be refused and not passed over."""
    name = Path(path.name.lower())
    if name.suffix in _PACKED_SUFFIXES:
        name = Path(name.stem)
    return name.suffix in _SUFFIXES


def _opens_as_objects(path: Path) -> bool:
    """As after `kubectl get pods -o yaml > pods.txt`."""
    try:
        with path.open("rb") as file:
            opening = file.read(_OPENING_BYTES)
    except OSError:
        return True  # So that reading it fails aloud.
    return _KUBECTL_OPENING.match(opening.decode(json.detect_encoding(opening), "replace")) is not None

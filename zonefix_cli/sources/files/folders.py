"""The files of a support bundle, or of `kubectl cluster-info dump --output-directory`."""

import os
from collections.abc import Iterator
from pathlib import Path

from zonefix_cli.sources.files.text import FileError

_SUFFIXES = (".json", ".yaml", ".yml")
_PACKED_SUFFIXES = (".gz", ".zip", ".bz2", ".xz", ".zst")


def is_folder(path: str) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (unlike Path.is_dir, it never raises)


def files_in(folder: str) -> Iterator[str]:
    """The JSON and YAML files at any depth, in a fixed order. Logs and hidden files are left out."""

    def unreadable(error: OSError) -> None:
        raise FileError(error.filename, None, error.strerror or "can't be read")

    visited = set()
    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:  # Links may lead in a circle.
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(filter(_may_hold_objects, names)):
            path = Path(parent, name)
            # A pipe would never end. A broken link is given, so that reading it fails aloud.
            if path.is_file() or not path.exists():
                yield str(path)


def _may_hold_objects(name: str) -> bool:
    """True for `pods.json.gz` too, which must be refused and not passed over."""
    path = Path(name.lower())
    if path.suffix in _PACKED_SUFFIXES:
        path = Path(path.stem)
    return path.suffix in _SUFFIXES and not name.startswith(".")

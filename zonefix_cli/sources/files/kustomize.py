"""What kustomizations say of the files that `check` reads: which are patches, and which get labels."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from zonefix_cli.sources.files.manifests import read_documents
from zonefix_cli.sources.files.text import MIB, FileError, read_text
from zonefix_core.documents import dig

_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_MAX_BYTES = 4 * MIB


class Kustomizations:
    def __init__(self) -> None:
        self._searched: set[Path] = set()
        self._patches: set[Path] = set()
        self._included_by: dict[Path, set[Path]] = defaultdict(set)  # For a file or folder, the folders that list it.
        self._label_keys: dict[Path, set[str]] = defaultdict(set)

    def search_above(self, file: str) -> None:
        """Read the kustomizations beside and above a file, since a commit hook names a patch by itself."""
        for folder in _real(file).parents:
            if folder in self._searched:
                return
            self._searched.add(folder)
            for name in _NAMES:
                self._read(folder / name)
            if os.path.exists(folder / ".git"):  # noqa: PTH110 (unlike Path.exists, it never raises)
                return

    def is_patch(self, file: str) -> bool:
        path = _real(file)
        return path in self._patches and path not in self._included_by

    def label_keys(self, file: str) -> frozenset[str]:
        """The labels that the kustomizations which include a file set on its objects."""
        keys: set[str] = set()
        pending, visited = [_real(file)], set()
        while pending:
            for folder in self._included_by.get(pending.pop(), ()):
                if folder not in visited:
                    visited.add(folder)
                    pending.append(folder)
                    keys |= self._label_keys[folder]
        return frozenset(keys)

    def _read(self, file: Path) -> None:
        if not os.path.isfile(file):  # noqa: PTH113 (as above)
            return
        try:
            documents = read_documents(read_text(str(file), _MAX_BYTES), str(file))
        except FileError:
            return  # Its patches are then judged as whole objects, which hides no finding.
        folder = file.parent
        for kustomization, _ in documents:
            patches = [dig(patch, "path") for patch in _items(kustomization, "patches")]
            patches += _items(kustomization, "patches", "patchesStrategicMerge")
            self._patches.update(_paths(folder, patches))
            for path in _paths(folder, _items(kustomization, "resources", "bases", "components")):
                self._included_by[path].add(folder)
            self._label_keys[folder].update(_pod_label_keys(kustomization))


def _pod_label_keys(kustomization: Any) -> Iterator[str]:
    label_sets = [dig(kustomization, "commonLabels")]
    for entry in _items(kustomization, "labels"):
        if dig(entry, "includeSelectors") or dig(entry, "includeTemplates") or dig(entry, "fields"):
            label_sets.append(dig(entry, "pairs"))
    for labels in label_sets:
        if isinstance(labels, dict):
            yield from labels


def _items(kustomization: Any, *fields: str) -> list[Any]:
    lists = (dig(kustomization, field) for field in fields)
    return [item for each in lists if isinstance(each, list) for item in each]


def _paths(folder: Path, entries: list[Any]) -> list[Path]:
    """An entry of several lines is a patch itself, and no path."""
    return [_real(folder / entry) for entry in entries if isinstance(entry, str) and entry.isprintable()]


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))

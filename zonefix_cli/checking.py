"""Running the rules on files. One that can't be read is reported, and never stops the others."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path as FilePath
from typing import Any, NamedTuple

from zonefix_cli.sources.files.manifests import Document, objects_in, read_documents
from zonefix_cli.sources.files.text import MIB, STDIN, FileError, display_name, read_text
from zonefix_cli.sources.files.yaml_reader import UNRENDERED
from zonefix_core import offline
from zonefix_core.documents import Json, Path, dig, dotted
from zonefix_core.policy import Policy
from zonefix_core.views import UnreadableError

MAX_FILE_BYTES = 32 * MIB
_SUFFIXES = (".yaml", ".yml", ".json")


class Located(NamedTuple):
    file: str
    line: int
    report: offline.Report


@dataclass
class Checker:
    policy: Policy
    fixing: bool  # Report what remains after the fixes, and keep the fixed documents.
    excluded: list[str]  # Patterns for the paths to leave out of folders.
    findings: list[Located] = field(default_factory=list)
    errors: list[FileError] = field(default_factory=list)
    documents: list[Any] = field(default_factory=list)
    objects: int = 0
    files: int = 0
    others: int = 0  # Documents that aren't Kubernetes objects, such as a chart's values.

    def check(self, paths: list[str]) -> None:
        seen = set()
        for path in paths:
            for file in self._files(path):
                if (identity := file if file == STDIN else os.path.realpath(file)) in seen:
                    continue
                seen.add(identity)
                try:
                    self._check_file(file, named=file == path)
                except FileError as error:
                    self.errors.append(error)
                except MemoryError:
                    self.errors.append(FileError(display_name(file), None, "ran out of memory"))

    def _files(self, path: str) -> Iterator[str]:
        if path == STDIN or not os.path.isdir(path):  # noqa: PTH112 (unlike Path.is_dir, it never raises)
            yield path
            return

        def unreadable(error: OSError) -> None:
            self.errors.append(FileError(error.filename, None, error.strerror or "can't be read"))

        found = False
        for folder, folders, names in os.walk(path, onerror=unreadable):
            folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
            for name in sorted(names):
                if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                    found = True
                    file = FilePath(folder, name)
                    if not any(each.match(pattern) for each in (file, *file.parents) for pattern in self.excluded):
                        yield str(file)
        if not found:
            self.errors.append(FileError(path, None, "holds no .yaml, .yml or .json file"))

    def _check_file(self, path: str, *, named: bool) -> None:
        """A folder holds other tools' files too, so less is asked of a file that wasn't named."""
        name, before = display_name(path), self.objects
        documents = read_documents(read_text(path, MAX_FILE_BYTES), name)
        for document in documents:
            if named and not isinstance(document.value, dict | list):
                raise FileError(name, document.line_of(()), "this is plain text, not a manifest")
            self._check_document(name, document, named=named)
        # The command before the pipe has most likely failed, and that must not pass for a clean result.
        if path == STDIN and self.objects == before and not any(dig(each.value, "items") == [] for each in documents):
            raise FileError(name, None, "holds no Kubernetes object")
        self.files += 1

    def _check_document(self, name: str, document: Document, *, named: bool) -> None:
        value, before = document.value, self.objects
        for place, obj in objects_in(document.value):
            try:
                if not _is_object(obj, named=named):
                    continue
                self.objects += 1
                found = list(offline.findings(obj, self.policy))
                if self.fixing and any(finding.edits for _, finding in found):
                    obj = offline.fixed(obj, self.policy)
                    value, found = _replaced(value, place, obj), list(offline.findings(obj, self.policy))
            except UnreadableError as error:
                cause = f"{dotted(error.path)} {error}" if str(error) != UNRENDERED else UNRENDERED
                self.errors.append(FileError(name, document.line_of(place + error.path), cause))
                continue
            for rule, finding in found:
                line = document.line_of(place + finding.path)
                self.findings.append(Located(name, line, offline.report(obj, rule, finding)))
        self.others += self.objects == before
        if self.fixing and (named or self.objects > before):
            self.documents.append(value)


def _is_object(obj: Json, *, named: bool) -> bool:
    kind, version = obj.get("kind"), obj.get("apiVersion")
    if isinstance(kind, str) and isinstance(version, str):
        if "{{" in str(dig(obj, "metadata", "name")):
            raise UnreadableError(("metadata", "name"), UNRENDERED)
        return True
    # With half of a header it is a damaged object, not some other tool's file.
    if named and (kind or version) and kind != "Kustomization" and isinstance(obj.get("metadata"), dict):
        raise UnreadableError(("apiVersion" if isinstance(kind, str) else "kind",), "is missing, or is not text")
    return False


def _replaced(value: Any, place: Path, obj: Json) -> Any:
    """A copy with `obj` at `place`. Parts may be shared through aliases, so none is changed in place."""
    if not place:
        return obj
    copy = value.copy()
    copy[place[0]] = _replaced(value[place[0]], place[1:], obj)
    return copy

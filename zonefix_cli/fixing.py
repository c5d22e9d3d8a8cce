"""`check --fix` and `check --print-fixed`: from findings to new text."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from zonefix_cli.checking import Checker, Located, Manifest, ManifestObject
from zonefix_cli.render.terminal import note
from zonefix_cli.sources.files.editing import edited
from zonefix_cli.sources.files.manifests import is_json, read_documents
from zonefix_cli.sources.files.rewriting import rewrite
from zonefix_cli.sources.files.text import FileError, display_name
from zonefix_cli.sources.files.yaml_writer import to_yaml
from zonefix_core.documents import Json, Path

_STARTS_A_DOCUMENT = re.compile(r"---(\s|#|$)")

Fixes = dict[ManifestObject, Json]


def fixes_for(checker: Checker, findings: Iterable[Located]) -> Fixes:
    """The new value of each object that has a fix for one of these findings."""
    rules: dict[ManifestObject, set[str]] = defaultdict(set)
    for finding in findings:
        if finding.is_fixable:
            rules[finding.source].add(finding.rule)
    return {obj: checker.fixed(obj, ids) for obj, ids in rules.items()}


def fixed_text(manifests: list[Manifest], fixes: Fixes) -> str:
    """Every manifest with its fixes, as one stream. Their objects then have the fixed values."""
    parts: list[str] = []
    for manifest in manifests:
        values = _fixed_values(manifest, fixes)
        if is_json(manifest.text) and (len(manifests) > 1 or len(values) > 1):
            text = to_yaml(values)  # One stream can't mix the two, nor be YAML and hold several JSON documents.
        elif (kept := _with_layout(manifest, values)) is not None:
            text = kept
        else:
            note(f"zonefix: {display_name(manifest.path)}: its layout can't be kept, so its comments are left out")
            text = to_yaml(values)
        if parts and not parts[-1].endswith("\n"):
            parts.append("\n")
        if parts and not _STARTS_A_DOCUMENT.match(text):
            parts.append("---\n")
        parts.append(text)
        _adopt(manifest, fixes)
    return "".join(parts)


def write_fixes(checker: Checker, fixes: Fixes) -> list[str]:
    """Fix the files in place, and name those that changed. One that can't be is left whole, and is an error."""
    written = []
    for manifest in dict.fromkeys(obj.manifest for obj in fixes):
        try:
            _write(manifest, fixes)
        except FileError as error:
            checker.errors.append(error)
        else:
            written.append(manifest.path)
    return written


def _write(manifest: Manifest, fixes: Fixes) -> None:
    if any("sops" in obj.value for obj in manifest.objects):
        raise FileError(manifest.path, None, "not fixed: SOPS would no longer accept it; make the change with sops")
    if (text := _with_layout(manifest, _fixed_values(manifest, fixes))) is None:
        raise FileError(manifest.path, None, "not fixed: its layout can't be kept; --print-fixed prints it afresh")
    rewrite(manifest.path, manifest.text, text)
    manifest.text, manifest.documents = text, read_documents(text, manifest.path)  # Lines have moved.
    _adopt(manifest, fixes)


def _adopt(manifest: Manifest, fixes: Fixes) -> None:
    for obj in manifest.objects:
        obj.value = fixes.get(obj, obj.value)


def _with_layout(manifest: Manifest, values: list[Any]) -> str | None:
    return edited(manifest.text, [document.value for document in manifest.documents], values)


def _fixed_values(manifest: Manifest, fixes: Fixes) -> list[Any]:
    changes: dict[Path, Json] = {}
    for obj in manifest.objects:
        if obj in fixes:
            # Only what changed: an item of a typed list was given a kind that its text doesn't have.
            changed = {key: value for key, value in fixes[obj].items() if value != obj.value.get(key)}
            changes[obj.document, *obj.place] = changed
    values: list[Any] = _updated([document.value for document in manifest.documents], changes)
    return values


def _updated(value: Any, changes: dict[Path, Json]) -> Any:
    """A copy with new fields at these places. Parts may be shared through aliases, so none is changed in place."""
    if () in changes:
        return value | changes[()]
    by_step: dict[str | int, dict[Path, Json]] = defaultdict(dict)
    for place, fields in changes.items():
        by_step[place[0]][place[1:]] = fields
    copy = value.copy()
    for step, inner in by_step.items():
        copy[step] = _updated(value[step], inner)
    return copy

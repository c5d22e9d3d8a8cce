"""The parts of docs/rights.md that follow from the kinds: the read role, and what each resource is read for."""

from typing import Any

from tools.pages import with_parts
from tools.prepare import ROOT
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.kind import Kind

PAGE = ROOT / "docs" / "rights.md"
_ROLE = """\
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zonefix-read
rules:"""
_LONGEST_LINE = 110


def role() -> str:
    needed = [kind for kind in kinds.ALL if not kind.optional]
    optional = [kind for kind in kinds.ALL if kind.optional]
    return "\n".join([_ROLE, *_rules(needed), "  # The rest is optional.", *_rules(optional)]) + "\n"


def _rules(some: list[Kind[Any]]) -> list[str]:
    resources: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for kind in some:
        resources.setdefault((kind.group, kind.only), []).append(kind.resource)
    lines = []
    for (group, names), listed in sorted(resources.items()):
        lines.append(f'  - apiGroups: ["{group}"]')
        lines += _field("resources", listed)
        if names:
            lines += _field("resourceNames", list(names))
        lines += _field("verbs", ["get" if names else "list"])
    return lines


def _field(name: str, values: list[str]) -> list[str]:
    line = f"    {name}: [{', '.join(values)}]"
    return [line] if len(line) <= _LONGEST_LINE else [f"    {name}:", *(f"      - {each}" for each in values)]


def _table() -> str:
    resources: dict[tuple[bool, str], list[str]] = {}
    for kind in sorted(kinds.ALL, key=lambda kind: kind.optional):
        resources.setdefault((kind.optional, kind.purpose), []).append(f"`{kind.resource}`")
    rows = (
        f"| {', '.join(names)} | {'Optional' if optional else 'Needed'} | {purpose} |\n"
        for (optional, purpose), names in resources.items()
    )
    return "| Resource | | Read for |\n|---|---|---|\n" + "".join(rows)


def render() -> str:
    return with_parts(PAGE, {"role": f"```yaml\n{role()}```\n", "kinds": _table()})

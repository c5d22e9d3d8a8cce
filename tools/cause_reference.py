"""The table of causes in docs/explain.md."""

from tools.pages import with_parts
from tools.prepare import ROOT
from zonefix_cluster.explain import holds
from zonefix_cluster.explain.causes import CAUSES

PAGE = ROOT / "docs" / "explain.md"


def render() -> str:
    rows = "".join(f"| `{cause.id}` | {cause.meaning} |\n" for cause in (holds.CAUSE, *CAUSES))
    return with_parts(PAGE, {"causes": f"| Cause | Meaning |\n|---|---|\n{rows}"})

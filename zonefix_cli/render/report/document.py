"""A report as JSON. Its rows are those of drill, scan and explain."""

from zonefix_cli.render.drill import zone_entry
from zonefix_cli.render.explain import diagnosis_row
from zonefix_cli.render.report.page import Page
from zonefix_cli.render.scan import finding_row
from zonefix_core.documents import Json


def document_of(page: Page) -> Json:
    report = page.report
    return {
        "cluster": page.name,
        "time": f"{page.time:%Y-%m-%dT%H:%M:%SZ}",
        "verdict": report.verdict._asdict(),
        "zones": [zone_entry(each, page.flags) for each in report.drills],
        "findings": [finding_row(each, page.flags) for each in report.findings],
        "ignored": page.ignored,
        "pods": [diagnosis_row(each, page.flags) for each in report.pods],
        "checklist": [each._asdict() for each in report.checklist],
        **page.loaded.json(),
    }

"""`check` results as SARIF 2.1.0, for code scanning."""

from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from zonefix_cli.checking import Checker
from zonefix_cli.render.findings import subject
from zonefix_core.documents import Json
from zonefix_core.rules import RULES

_LEVELS = {"error": "error", "warning": "warning", "info": "note"}


def to_sarif(checker: Checker) -> Json:
    rules = [
        {
            "id": rule.id,
            "shortDescription": {"text": rule.summary},
            "fullDescription": {"text": rule.why},
            "help": {"text": rule.remedy},
            "defaultConfiguration": {"level": _LEVELS[rule.severity]},
        }
        for rule in RULES
    ]
    results = [
        {
            "ruleId": report.rule,
            "level": _LEVELS[report.severity],
            "message": _message(f"{subject(report)}: {report.message}; {report.remedy}"),
            "locations": [_location(file, line)],
        }
        for file, line, report in checker.findings
    ]
    notifications = [
        {"level": "error", "message": _message(error.cause), "locations": [_location(error.name, error.line)]}
        for error in checker.errors
    ]
    run = {
        "tool": {"driver": {"name": "zonefix", "version": version("zonefix"), "rules": rules}},
        "invocations": [{"executionSuccessful": not checker.errors, "toolExecutionNotifications": notifications}],
        "results": results,
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _message(text: str) -> Json:
    """SARIF reads `[text](target)` as a link, which a user's name must not become."""
    return {"text": text.replace("](", "] (")}


def _location(file: str, line: int | None) -> Json:
    path = Path(file)
    if path.is_absolute() and path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **({"region": {"startLine": line}} if line else {})}}

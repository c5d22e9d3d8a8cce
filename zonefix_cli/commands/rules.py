import textwrap
from typing import Annotated, Any

import typer

from zonefix_cli.errors import CommandError
from zonefix_cli.options import Format, Output, from_environment
from zonefix_cli.render.terminal import print_json, print_table, styled
from zonefix_cluster.scan.rule import ScanRule
from zonefix_cluster.scan.rules import SCAN_RULES
from zonefix_core.documents import Json, quote
from zonefix_core.policy import Policy
from zonefix_core.rule import Mode, Rule
from zonefix_core.rules import RULES
from zonefix_function.settings import read_policy


def run(
    rule_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="The rule to explain.")] = None,
    output: Output = Format.TEXT,
) -> None:
    """List the rules, with their modes under this shell's ZONEFIX_RULES, or explain one.

    \b
    Example:
      zonefix rules pv-zone-terms
    """
    policy = from_environment(read_policy)
    entries = [_entry(rule, policy) for rule in RULES]
    entries += [_scan_entry(rule) for rule in SCAN_RULES if rule.id not in policy.modes]
    chosen = [entry for entry in entries if rule_id is None or entry["id"] == rule_id.strip().lower()]
    if rule_id is not None and not chosen:
        raise CommandError(f"unknown rule {quote(rule_id)}; the rules are {', '.join(each['id'] for each in entries)}")
    if output is Format.JSON:
        print_json({"rules": chosen})
    elif rule_id is None:
        rows = [
            (each["id"], each["severity"], each["mode"] or "-", ", ".join(each["runs_in"]), each["summary"])
            for each in chosen
        ]
        print_table(("RULE", "SEVERITY", "MODE", "RUNS IN", "SUBJECT"), rows)
    else:
        _explain(chosen[0])


def _entry(rule: Rule[Any], policy: Policy) -> Json:
    in_scan = [f"In `scan`: {each.details}" for each in SCAN_RULES if each.id == rule.id]
    return {
        "id": rule.id,
        "severity": rule.severity,
        "mode": policy.modes[rule.id],
        "modes": [*rule.modes, Mode.OFF],
        "runs_in": _runs_in(rule),
        "summary": rule.summary,
        "why": rule.why,
        "remedy": rule.remedy,
        "details": "\n\n".join(filter(None, [rule.details, *in_scan])),
        "leaves_alone": [example.title for example in rule.examples if example.message is None],
    }


def _runs_in(rule: Rule[Any]) -> list[str]:
    places = []
    if rule.in_admission:
        places.append("webhook")
    if "CREATE" in rule.operations:  # The others compare two versions of an object, which only a review has.
        places += ["check", "scan"]
    return places


def _scan_entry(rule: ScanRule) -> Json:
    return {
        "id": rule.id,
        "severity": rule.severity,
        "mode": None,
        "modes": [],
        "runs_in": ["scan"],
        "summary": rule.summary,
        "why": rule.why,
        "remedy": rule.remedy,
        "details": rule.details,
        "leaves_alone": [example.title for example in rule.examples if example.severity is None],
    }


def _explain(entry: Json) -> None:
    print(f"{styled(entry['id'], 'bold')}: {entry['summary']}")
    mode = f"; mode {entry['mode']} (can be {', '.join(entry['modes'])})" if entry["mode"] else ""
    print(f"{entry['severity']} in {', '.join(entry['runs_in'])}{mode}")
    for paragraph in filter(None, (entry["why"], *entry["details"].split("\n\n"), f"Fix: {entry['remedy']}")):
        print(f"\n{textwrap.fill(paragraph, 100, break_on_hyphens=False, break_long_words=False)}")
    if entry["leaves_alone"]:
        print("\nLeft alone:", *entry["leaves_alone"], sep="\n  ")

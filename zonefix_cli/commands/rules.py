import textwrap
from typing import Annotated, Any

import typer

from zonefix_cli.errors import CommandError
from zonefix_cli.options import Format, Output, from_environment
from zonefix_cli.output import print_json, print_table, styled
from zonefix_core.documents import Json, quote
from zonefix_core.policy import Policy
from zonefix_core.rule import Mode, Rule
from zonefix_core.rules import RULES
from zonefix_function.settings import read_policy


def run(
    rule_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="The rule to explain.")] = None,
    output: Output = Format.TEXT,
) -> None:
    """List the rules, with their modes under this shell's ZONEFIX_RULES, or explain one."""
    policy = from_environment(read_policy)
    entries = [_entry(rule, policy) for rule in RULES]
    chosen = [entry for entry in entries if rule_id is None or entry["id"] == rule_id.strip().lower()]
    if rule_id is not None and not chosen:
        raise CommandError(f"unknown rule {quote(rule_id)}; the rules are {', '.join(each['id'] for each in entries)}")
    if output is Format.JSON:
        print_json({"rules": chosen})
    elif rule_id is None:
        rows = [(each["id"], each["mode"], ", ".join(each["runs_in"]), each["summary"]) for each in chosen]
        print_table(("RULE", "MODE", "RUNS IN", "SUBJECT"), rows)
    else:
        _explain(chosen[0])


def _entry(rule: Rule[Any], policy: Policy) -> Json:
    return {
        "id": rule.id,
        "kind": rule.target.kind,
        "severity": rule.severity,
        "mode": policy.modes[rule.id],
        "modes": [*rule.modes, Mode.OFF],
        "runs_in": ["webhook"] * bool(rule.prefilter) + ["check"] * ("CREATE" in rule.operations),
        "summary": rule.summary,
        "why": rule.why,
        "remedy": rule.remedy,
        "details": rule.details,
        "leaves_alone": [example.title for example in rule.examples if example.message is None],
    }


def _explain(entry: Json) -> None:
    print(f"{styled(entry['id'], 'bold')}: {entry['summary']}")
    print(f"mode: {entry['mode']} (can be {', '.join(entry['modes'])})")
    for paragraph in filter(None, (entry["why"], *entry["details"].split("\n\n"), f"Fix: {entry['remedy']}")):
        print(f"\n{textwrap.fill(paragraph, 100, break_on_hyphens=False, break_long_words=False)}")
    if entry["leaves_alone"]:
        print("\nLeft alone:", *entry["leaves_alone"], sep="\n  ")

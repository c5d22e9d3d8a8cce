"""What every scan rule must do. A new rule is tested here by being in the list."""

import pkgutil

import pytest

from zonefix_cluster.scan import rules
from zonefix_cluster.scan.examples import findings_of
from zonefix_cluster.scan.rules import SCAN_RULES

EXAMPLES = [pytest.param(rule, each, id=f"{rule.id}: {each.title}") for rule in SCAN_RULES for each in rule.examples]


def test_every_file_is_in_the_list_under_its_rules_name():
    files = [module.name.replace("_", "-") for module in pkgutil.iter_modules(rules.__path__)]
    assert sorted(files) == sorted(rule.id for rule in SCAN_RULES)


@pytest.mark.parametrize("rule", SCAN_RULES, ids=lambda rule: rule.id)
def test_it_has_an_example_of_its_usual_severity_and_a_near_miss(rule):
    assert {rule.severity, None} <= {example.severity for example in rule.examples}


@pytest.mark.parametrize(("rule", "example"), EXAMPLES)
def test_example(rule, example):
    findings = findings_of(rule, example)
    assert {each.severity for each in findings} == {example.severity} - {None}
    for finding in findings:
        assert finding.remedy.steps
        assert not finding.message.endswith(".")

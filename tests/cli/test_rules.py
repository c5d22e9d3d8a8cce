import json

from tests.in_process import zonefix
from zonefix_core.rules import RULES


def test_the_list_shows_this_shells_modes():
    done = zonefix("rules", "-o", "json", settings={"ZONEFIX_RULES": "pod-node-name=deny"})
    modes = {each["id"]: each["mode"] for each in json.loads(done.stdout)["rules"]}
    assert modes.keys() >= {rule.id for rule in RULES}
    assert (modes["pv-zone-terms"], modes["pod-node-name"]) == ("fix", "deny")


def test_one_rule_is_explained():
    assert "A mirror pod" in zonefix("rules", "Pod-Node-Name").stdout
    assert "fails open" in zonefix("rules", "webhook-missed").stdout


def test_an_unknown_rule_lists_the_known_ones():
    done = zonefix("rules", "nope")
    assert done.returncode == 2
    assert "pv-zone-terms" in done.stderr


def test_a_rule_is_listed_once_with_where_it_runs():
    entries = json.loads(zonefix("rules", "-o", "json").stdout)["rules"]
    by_id = {each["id"]: (each["severity"], each["runs_in"]) for each in entries}
    assert len(by_id) == len(entries)
    assert by_id["pv-zone-terms"] == ("warning", ["webhook", "check", "scan"])
    assert by_id["pv-no-affinity"] == ("warning", ["check", "scan"])
    assert by_id["share-not-zone-redundant"] == ("info", ["check", "scan"])

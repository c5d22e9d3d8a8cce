import json

from tools.local_webhook import zonefix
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

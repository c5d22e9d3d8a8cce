import json
from typing import NamedTuple

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.in_process import zonefix
from zonefix_cli.accepting import MAX_BASELINE_BYTES, Acceptance, exit_status
from zonefix_cli.baseline import parse_baseline
from zonefix_cli.errors import CommandError
from zonefix_cli.severity import Severity
from zonefix_core.samples import deployment, storage_class
from zonefix_core.zones import STANDARD_KEY

TWO_FAULTS = deployment(3, nodeName="a", nodeSelector={STANDARD_KEY: "1"})


class Row(NamedTuple):
    rule: str = "workload-one-zone"
    severity: str = "warning"
    kind: str = "Deployment"
    namespace: str = "shop"
    name: str = "web"
    message: str = "all 3 of its scheduled replicas are in eastus2-1"
    file: str = ""


def standing(findings, baseline):
    text = json.dumps({"cluster": "prod", "findings": [each._asdict() | {"commands": []} for each in baseline]})
    return Acceptance(baseline=parse_baseline(text, "baseline")).sort(findings)[0]


def check(obj, *options):
    done = zonefix("check", "-", *options, "-o", "json", stdin=json.dumps(obj))
    result = json.loads(done.stdout)
    return done.returncode, [each["rule"] for each in result["findings"]], result["ignored"]


def annotated(text, *, on_template=False):
    obj = json.loads(json.dumps(TWO_FAULTS))
    (obj["spec"]["template"] if on_template else obj)["metadata"]["annotations"] = {"zonefix/ignore": text}
    return obj


@pytest.mark.parametrize("on_template", [False, True])
def test_the_annotation_accepts_the_rules_that_it_names(on_template):
    assert check(annotated("zone-value-invalid", on_template=on_template)) == (1, ["pod-node-name"], 1)
    assert check(annotated(" Zone-Value-Invalid, pod-node-name,", on_template=on_template)) == (0, [], 2)


def test_a_typing_mistake_in_the_annotation_is_pointed_out():
    done = zonefix("check", "-", stdin=json.dumps(annotated("pod-nodename,workload-one-zone")))
    assert done.stderr == 'zonefix: stdin: zonefix/ignore of Deployment/web names no rule: "pod-nodename"\n'


def test_ignore_takes_any_known_rule():
    assert check(TWO_FAULTS, "--ignore", "pod-node-name", "--ignore", "webhook-missed") == (
        1,
        ["zone-value-invalid"],
        1,
    )
    done = zonefix("check", "-", "--ignore", "pod-node-name,zone-value-invalid", stdin=json.dumps(TWO_FAULTS))
    assert (done.returncode, done.stdout) == (0, "Checked 1 object in 1 file: no findings; 2 ignored.\n")
    done = zonefix("check", "-", "--ignore", "nope", stdin=json.dumps(TWO_FAULTS))
    assert done.returncode == 2
    assert 'unknown rule "nope"' in done.stderr


def test_fail_on():
    assert check(TWO_FAULTS, "--fail-on", "error")[0] == 0
    assert check(storage_class("Premium_LRS"), "--fail-on", "info")[0] == 1
    assert [exit_status([Row(severity="error")], level) for level in Severity] == [1, 1, 1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_baseline_accepts_its_findings_wherever_they_move_and_no_others(tmp_path, encoding):
    (tmp_path / "web.yaml").write_text(yaml.safe_dump(TWO_FAULTS))
    printed = zonefix("check", "web.yaml", "-o", "json", cwd=tmp_path).stdout
    (tmp_path / "baseline").write_text(printed, encoding=encoding, newline="\r\n")
    assert check(TWO_FAULTS, "--baseline", tmp_path / "baseline") == (0, [], 2)
    another = {**TWO_FAULTS, "metadata": {"name": "api"}}
    assert check([another, TWO_FAULTS], "--baseline", tmp_path / "baseline")[::2] == (1, 2)


def test_a_baseline_survives_counts_and_names_changing_in_a_message():
    assert standing([Row(message="all 12 of its scheduled replicas are in eastus2-3")], [Row()]) == []


@pytest.mark.parametrize("field", ["rule", "kind", "namespace", "name"])
def test_a_baseline_does_not_accept_another_rule_or_object(field):
    new = Row()._replace(**{field: "other"})
    assert standing([new, Row()], [Row()]) == [new]


def test_a_finding_that_has_got_worse_stands_again():
    assert standing([Row(severity="error")], [Row()]) == [Row(severity="error")]
    assert standing([Row(severity="info")], [Row()]) == []


def test_of_two_alike_the_new_one_stands():
    old, new = Row(file="prod/web.yaml"), Row(file="dev/web.yaml")
    assert standing([new, old], [old]) == [new]


def test_many_findings_of_one_object_are_paired_without_comparing_each_with_each():
    rows = [Row(message=str(number)) for number in range(20_000)]
    assert len(standing([row._replace(message=f"now {row.message}") for row in rows], rows[1:])) == 1


BAD_BASELINES = {
    "empty": (b"", "the baseline is empty"),
    "text-output": (b"Checked 1 object in 1 file", "not valid JSON"),
    "cut": (b'{"findings": [', "it is cut off"),
    "sarif": (b'{"runs": []}', 'no list of "findings"'),
    "no-rule": (b'{"findings": [{"name": "a"}]}', "findings[0].rule is missing"),
    "severity": (json.dumps({"findings": [Row(severity="bad")._asdict()]}).encode(), "findings[0].severity should be"),
    "deep": (b"[" * 1_000_000, "nested more than"),
    "huge": (None, "larger than the limit of 64 MiB"),
}


@pytest.mark.parametrize("fault", BAD_BASELINES)
def test_a_bad_baseline_is_refused_with_its_cause(tmp_path, fault):
    content, cause = BAD_BASELINES[fault]
    with (tmp_path / "baseline").open("wb") as file:
        file.truncate(MAX_BASELINE_BYTES + 1) if content is None else file.write(content)
    done = zonefix("check", "-", "--baseline", "baseline", stdin=json.dumps(TWO_FAULTS), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("zonefix: baseline")
    assert cause in done.stderr


any_json = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["findings", *Row._fields]), inner),
    max_leaves=5,
)
odd_rows = st.dictionaries(st.sampled_from(Row._fields), any_json, max_size=2).map(Row()._asdict().__or__)
odd_baselines = st.lists(odd_rows | any_json, max_size=2).map(lambda rows: {"findings": rows}) | any_json


@given(odd_baselines.map(json.dumps), st.none() | st.tuples(st.integers(0, 200), st.text(max_size=2)))
def test_any_baseline_is_refused_or_accepts_only_what_it_names(text, damage):
    if damage:
        place, insert = damage
        text = text[:place] + insert + text[place + 1 :]
    try:
        baseline = parse_baseline(text, "baseline")
    except CommandError:
        return
    stranger = Row(name="never in a baseline")
    kept, ignored = Acceptance(baseline=baseline).sort([Row(), stranger])
    assert stranger in kept
    assert len(kept) + len(ignored) == 2


def test_sarif_fingerprints_differ_between_findings_and_stay_when_lines_move():
    def fingerprints(text):
        (run,) = json.loads(zonefix("check", "-", "-o", "sarif", stdin=text).stdout)["runs"]
        return [each["partialFingerprints"]["zonefix/v1"] for each in run["results"]]

    text = yaml.safe_dump_all([TWO_FAULTS, dict(TWO_FAULTS)])
    assert len(set(fingerprints(text))) == 4
    assert fingerprints("# Moved down.\n" + text) == fingerprints(text)

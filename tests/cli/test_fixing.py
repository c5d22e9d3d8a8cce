"""`--print-fixed` and `--fix` change the fixes' lines, and leave the rest of a file as it was written."""

import copy
import json
import os
import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.in_process import zonefix
from zonefix_cli.sources.files.editing import edited
from zonefix_cli.sources.files.manifests import read_documents
from zonefix_cli.sources.files.rewriting import rewrite
from zonefix_cli.sources.files.text import FileError
from zonefix_core.documents import dig
from zonefix_core.samples import deployment, pod, split_terms, volume, zone_spread

# A line that begins with < is only in the input, and one with > only in the output.
CHANGES = """\
 # Café \U0001f600, kept as written.
 apiVersion: v1
 kind: PersistentVolume
 metadata: {name: 'data'}   # spaced out

 spec:
   csi: {driver: disk.csi.azure.com}
   nodeAffinity:
     required:
       nodeSelectorTerms:
         - matchExpressions:
<            - {key: topology.disk.csi.azure.com/zone, operator: In, values: [eastus2-1]}
>            - {key: topology.disk.csi.azure.com/zone, operator: In, values: [eastus2-1, eastus2-2]}
         # The second zone.
<        - matchExpressions:  # added in May
<            - {key: topology.disk.csi.azure.com/zone, operator: In, values: [eastus2-2]}
>        # added in May
         - matchExpressions:
             - {key: topology.disk.csi.azure.com/zone, operator: In, values: [""]}
 ---# Source: web
 apiVersion: v1
 kind: Pod
 metadata:
   name: web
 spec:
<  nodeName: aks-0
   containers:
     - name: web
       args:
         - |
           echo # no comment
>  affinity:
>    nodeAffinity:
>      requiredDuringSchedulingIgnoredDuringExecution:
>        nodeSelectorTerms:
>          - matchFields:
>              - key: metadata.name
>                operator: In
>                values: [aks-0]
 # The end.
"""
BEFORE, AFTER = (
    "".join(line[1:] or "\n" for line in CHANGES.splitlines(keepends=True) if line[0] != other) for other in "><"
)


def values_of(text):
    return [document.value for document in read_documents(text, "")]


def test_print_fixed_keeps_comments_and_layout():
    done = zonefix("check", "-", "--print-fixed", stdin=BEFORE)
    assert (done.returncode, done.stdout) == (0, AFTER)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_fix_keeps_a_files_encoding_line_ends_mode_and_links(tmp_path, encoding, newline):
    file = tmp_path / "real.yaml"
    file.write_text(BEFORE, encoding=encoding, newline=newline)
    file.chmod(0o640)
    (tmp_path / "link.yaml").symlink_to(file)
    done = zonefix("check", "link.yaml", "--fix", cwd=tmp_path)
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "Fixed link.yaml")
    assert "zonefix repair first" in done.stderr
    assert file.read_bytes() == AFTER.replace("\n", newline).encode(encoding)
    assert file.stat().st_mode & 0o777 == 0o640
    assert sorted(each.name for each in tmp_path.iterdir()) == ["link.yaml", "real.yaml"]

    written = file.stat().st_ino
    assert "Fixed" not in zonefix("check", tmp_path, "--fix").stdout
    assert file.stat().st_ino == written


def test_the_command_of_a_finding_fixes_it_and_what_is_left_has_its_new_line(tmp_path):
    file = tmp_path / "my app.yaml"
    file.write_text(BEFORE + "  nodeSelector: {topology.kubernetes.io/zone: '1'}\n")
    findings = json.loads(zonefix("check", ".", "-o", "json", cwd=tmp_path).stdout)["findings"]
    assert [each["commands"] for each in findings] == [["zonefix check --fix 'my app.yaml'"]] * 2 + [[]]
    result = json.loads(zonefix("check", "--fix", file.name, "-o", "json", cwd=tmp_path).stdout)
    (left,) = result["findings"]
    assert "nodeSelector:" in file.read_text().splitlines()[left["line"] - 1]
    assert result["fixed"] == [file.name]


def test_an_accepted_finding_is_not_fixed():
    done = zonefix("check", "-", "--print-fixed", "--ignore", "pod-node-name", stdin=BEFORE)
    assert values_of(done.stdout) == [values_of(AFTER)[0], values_of(BEFORE)[1]]


def test_json_stays_json():
    before = {"apiVersion": "v1", "kind": "PodList", "items": [{"spec": {"nodeName": "a", "x": "\U0001f600"}}]}
    printed = zonefix("check", "-", "--print-fixed", stdin=json.dumps(before, indent="\t")).stdout
    assert printed == json.dumps(json.loads(printed), indent="\t")
    (item,) = json.loads(printed)["items"]
    assert (list(item), list(item["spec"])) == (["spec"], ["x", "affinity"])


def test_several_files_print_as_one_stream(tmp_path):
    objects = [volume(split_terms()), pod(), deployment(2, topologySpreadConstraints=[zone_spread()])]
    (tmp_path / "a.json").write_text(json.dumps(objects[0], indent="\t"))
    (tmp_path / "b.yaml").write_text(yaml.safe_dump(objects[1]).strip())
    (tmp_path / "c.yaml").write_text("---\n" + yaml.safe_dump(objects[2]))
    printed = zonefix("check", tmp_path, "--print-fixed").stdout
    assert [each["kind"] for each in yaml.safe_load_all(printed)] == [each["kind"] for each in objects]
    assert zonefix("check", "-", stdin=printed).returncode == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [(BEFORE + "sops: {mac: abc}\n", "SOPS"), (yaml.safe_dump(pod(nodeName="a")) * 2, "its layout can't be kept")],
    ids=["sops", "joined"],
)
def test_a_file_that_cannot_be_fixed_in_place_is_left_whole(tmp_path, text, cause):
    (tmp_path / "a.yaml").write_text(text)
    done = zonefix("check", tmp_path, "--fix")
    assert done.returncode == 2
    assert f"not fixed: {cause}" in done.stderr
    assert "pod-node-name" in done.stdout
    assert (tmp_path / "a.yaml").read_text() == text


def test_a_failed_or_overtaken_write_loses_nothing(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    file = tmp_path / "a.yaml"
    file.write_text("edited meanwhile")
    with pytest.raises(FileError, match="changed while"):
        rewrite(str(file), "as read", "fixed")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(FileError, match="No space"):
        rewrite(str(file), "edited meanwhile", "fixed")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["edited meanwhile"]


@pytest.mark.parametrize("options", [["--fix"], ["--fix", "--print-fixed"], ["--print-fixed", "-o", "json"]])
def test_options_that_clash(options):
    done = zonefix("check", "-", *options, stdin=BEFORE)
    assert (done.returncode, done.stdout) == (2, "")


AWKWARD = """\
base: &base  # 1
  size: &size 2
  list: &list
  -   # 2 - with a dash
    a: 1  # 3
    b: "# none"
  - - x
    - y1  # 4
  empty:  # 5
again: *base  # 6
merged:
  size: 3
  <<: *base
  other: *list
both: {<<: [*base], own: *size}
flow: [  # 7
  {a: 1, b: [x, z], c: {}},  # 8
  "q",  # 9
  [],
]
text: >+  # 10
  folded

last:
  - |
    kept
"""
LAYOUTS = [
    AWKWARD,
    AWKWARD.replace("\n", "\r\n"),
    BEFORE.strip(),
    Path(__file__).with_name("manifests.yaml").read_text(encoding="utf-8"),
    *(json.dumps(values_of(BEFORE), indent=indent) for indent in (None, 2)),
]
NEW_VALUES = ["no", "", "two\nlines # x", 7, [], {}, ["0", "a"], {"k": [{"a": ["b"]}]}]


def places(value, path=()):
    if isinstance(value, dict | list):
        yield path
        for step in list(value) if isinstance(value, dict) else range(len(value)):
            yield from places(value[step], (*path, step))


@settings(max_examples=400)
@given(st.sampled_from(LAYOUTS), st.data())
def test_any_change_reads_back_exactly_and_drops_no_comment(text, data):
    old = values_of(text)
    new = json.loads(json.dumps(old))
    for _ in range(data.draw(st.integers(1, 3))):
        path = data.draw(st.sampled_from([each for each in places(new) if each]))
        parent, value = dig(new, *path), copy.deepcopy(data.draw(st.sampled_from(NEW_VALUES)))
        steps = list(parent) if isinstance(parent, dict) else list(range(len(parent)))
        action = data.draw(st.sampled_from(["add", "set", "remove"] if len(steps) > 1 else ["add"]))
        if action == "remove":
            del parent[data.draw(st.sampled_from(steps))]
        elif action == "set":
            parent[data.draw(st.sampled_from(steps))] = value
        elif isinstance(parent, dict):
            parent["added"] = value
        else:
            parent.append(value)

    result = edited(text, old, new)
    assert result is not None
    assert values_of(result) == new
    for comment in re.findall(r"# (?:\d+|added in May|The second zone|The end)\b", text):
        assert re.search(rf"{comment}\b", result)

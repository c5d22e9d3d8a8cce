"""zonefix and the real kubectl must read the same YAML alike, and kubectl must read ours as we meant it."""

import json
import subprocess

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tools import toolchain
from zonefix_cli.sources.files.manifests import read_documents
from zonefix_cli.sources.files.yaml_writer import to_yaml

HEADER = "apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: sample}\n"
_SCALARS = """
    0b-1 0b+1 .5_0 .5__0
    y Y yes Yes YES yEs n N no No on On ON off OFF true True TRUE tRue false ~ null Null NULL nil 0 -0 +1 7
    007 010 08 09.5 0o17 0O17 0x1F 0X1f -0x1F 0b101 -0b101 0b2 0x 1_000 1__0 _1 1_ 0_7 1e3 1E3 1e-3 1.e3 1. .5
    -.5 +.5 .5e1 ._5 1.0 1.50 1_0.5 . .. -- +- 1e 1e999 12:30 1:02:03 190:20:30.15 2024-01-02 2024-1-2
    2024-01-02T03:04:05Z 1.2.3 1,000 = == 100m 1Gi 50% 9223372036854775807 -9223372036854775808 1e20 inf nan
    .infinity Infinity eastus2-1 é 🙂
"""
SCALARS = _SCALARS.split()
STRUCTURES = r"""
spec:
  quoted: ["y", '08', "1e3", !!str 12, !!int "12", !!float 1, !!binary aGk=, !custom 5, "<<", <<]
  keys: {y: a, off: b, 010: c, 1.5: d, "n": e, 2024-01-02: f}
  repeated: {a: 1, a: 2}
  base: &base {a: 1, b: {c: 2}}
  other: &other {a: 3, d: 4}
  merge-first: {<<: *base, a: 5}
  merge-last: {a: 5, <<: *base}
  merge-many: {<<: [*base, *other]}
  not-a-merge: {"<<": *base}
  alias: *base
  empty:
  blocks:
    - |
      one
      ---
        two
    - >-
      folded
      text
    - |+
      kept

    - "escapes \u00e9 \t \e \N \L \ trailing "
"""


def by_kubectl(text):
    command = [toolchain.programs("control-plane") / "kubectl", "label", "--local", "-f", "-", "-o", "json", "a=b"]
    done = subprocess.run(command, input=text.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["spec"]


def typed(value):
    """So that 1, True and "1" all differ. kubectl prints large floats without their exponent."""
    return json.dumps(
        json.loads(json.dumps(value), parse_int=lambda text: int(text) if len(text) < 21 else float(text)),
        sort_keys=True,
        indent=0,
    ).splitlines()


@pytest.mark.parametrize(
    "body",
    [
        "spec:\n" + "".join(f"  key-{index}: {text}\n" for index, text in enumerate(SCALARS)),
        STRUCTURES,
        "spec:\n  key: |\n    no final newline",
    ],
    ids=["scalars", "structures", "unfinished-line"],
)
def test_we_read_and_print_what_kubectl_reads(body):
    (document,) = read_documents(HEADER + body, "sample")
    expected = typed(by_kubectl(HEADER + body))
    assert typed(document.value["spec"]) == expected
    assert typed(by_kubectl(to_yaml([document.value]))) == expected


texts = st.one_of(st.sampled_from([*SCALARS, "", "<<", ".inf", "---"]), st.text(), st.text(" \n\t-#:'\"a1.\x85\u2028"))


@settings(max_examples=15)
@given(st.dictionaries(texts, st.lists(texts, min_size=5), min_size=10))
def test_text_stays_text(spec):
    printed = HEADER + to_yaml([{"spec": spec}])
    assert by_kubectl(printed) == spec
    assert read_documents(printed, "sample")[0].value["spec"] == spec


@pytest.mark.parametrize(
    "first",
    [
        "apiVersion: v1\nitems:\n- {kind: Pod}\nkind: List\nmetadata: {}\n",
        "apiVersion: v1\nitems:\n- {kind: Pod}\n",
        "kind: Pod\nmetadata: {name: a}\napiVersion: v1\n",
    ],
)
def test_objects_joined_with_no_separator_are_all_read(first):
    documents = read_documents(first + HEADER + first, "joined")
    assert [each.value for each in documents] == [yaml.safe_load(text) for text in (first, HEADER, first)]
    assert documents[1].line_of(("kind",)) == first.count("\n") + 2


def test_a_key_that_is_merely_repeated_splits_nothing():
    (document,) = read_documents("kind: A\n" + HEADER + "spec: 1\nspec: 2\n", "sample")
    assert (document.value["kind"], document.value["spec"]) == ("Sample", 2)

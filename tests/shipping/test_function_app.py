import json
import shutil
import subprocess
from pathlib import Path

import pytest
from pathspec import GitIgnoreSpec

from tests.reviews import MERGED, TOKEN, body_of, patched
from tests.shipping.offline_pip import new_environment, pip
from tools import prepare
from tools.processes import isolated_environment
from zonefix_core.samples import pod, split_terms, volume
from zonefix_core.selectors import volume_terms

CLUTTER = [
    ".venv/lib/site.py",
    ".venv-3.13/lib/site.py",
    ".git/config",
    "infra/terraform.tfstate",
    "terraform.tfstate.backup",
    "local.settings.json",
    "webhooks.yaml",
    "zonefix-journal/data.json",
    "zonefix_core/__pycache__/zones.pyc",
]
ZRS = volume(split_terms())


@pytest.fixture(scope="module")
def published(checkout, tmp_path_factory):
    for name in CLUTTER:
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / name).touch()
    ignored = GitIgnoreSpec.from_lines((checkout / ".funcignore").read_text().splitlines())
    app = tmp_path_factory.mktemp("published")
    for name in ignored.match_tree_files(checkout, negate=True):
        (app / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(checkout / name, app / name)
    return app


@pytest.fixture(scope="module")
def run_worker(published, tmp_path_factory):
    wheels, folder = prepare.function_wheels(), tmp_path_factory.mktemp("worker")
    python = new_environment(prepare.function_python(), folder)
    pip(python, "install", wheels, "--requirement", published / "requirements.txt")
    # Without its dependencies, which would otherwise cover for a gap in requirements.txt.
    pip(python, "install", wheels, "--no-deps", prepare.WORKER, "azurefunctions-extensions-base")

    def run(requests, **settings):
        done = subprocess.run(
            [python, "-I", "-B", Path(__file__).with_name("functions_host.py")],
            input=json.dumps(requests),
            cwd=published,
            env=isolated_environment({"WEBSITE_SITE_NAME": "app", **settings}),
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def request(function, body=b"", token=TOKEN):
    return {"function": function, "body": body.decode(), "params": {"token": token} if token else {}}


def test_only_the_function_is_published(published):
    top = {"function_app.py", "host.json", "requirements.txt", "zonefix_core", "zonefix_function"}
    assert {path.name for path in published.iterdir()} == top
    assert not list(published.glob("zonefix_cluster")) + list(published.rglob("*.pyc"))
    assert json.loads((published / "host.json").read_text())["extensions"]["http"]["routePrefix"] == ""


def test_the_worker_indexes_and_invokes_every_route(run_worker):
    result = run_worker(
        [
            request("mutate", body_of(ZRS)),
            request("validate", body_of(pod(nodeName="a"))),
            request("healthz", token=None),
            request("mutate", body_of(ZRS), token=None),
            request("mutate", b"{"),
            request("validate", b" " * (7 * 1024 * 1024 + 1)),
        ],
        ZONEFIX_TOKENS=TOKEN,
    )
    mutated, validated = (json.loads(reply["body"])["response"] for reply in result["replies"][:2])

    assert {name: (each["route"], each["methods"], each["authLevel"]) for name, each in result["triggers"].items()} == {
        "mutate": ("mutate/{token?}", ["POST"], "ANONYMOUS"),
        "validate": ("validate/{token?}", ["POST"], "ANONYMOUS"),
        "healthz": ("healthz", ["GET"], "ANONYMOUS"),
    }
    assert [reply["status"] for reply in result["replies"]] == [200, 200, 200, 401, 400, 413]
    assert result["replies"][0]["type"] == "application/json"
    assert volume_terms(patched(ZRS, mutated)) == MERGED
    assert validated["warnings"][0].startswith("zonefix pod-node-name:")


def test_an_app_with_no_token_loads_and_refuses_to_serve(run_worker):
    result = run_worker([request("healthz"), request("mutate", body_of(ZRS))])
    assert [reply["status"] for reply in result["replies"]] == [503, 503]

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.reviews import MERGED, TOKEN, body_of, patched
from tests.shipping.core_tools import is_published, published_files
from tests.shipping.offline_pip import new_environment, pip
from tools import prepare
from tools.processes import isolated_environment
from zonefix_core.samples import pod, split_terms, volume
from zonefix_core.selectors import volume_terms

CLUTTER = [
    ".env",
    ".git/config",
    ".python_packages/lib/site-packages/pydantic/__init__.py",
    ".venv/lib/site.py",
    ".venv-3.13/lib/site.py",
    "certs/tls.key",
    "cluster snapshot.json",
    "infra/terraform.tfstate",
    "local.settings.json",
    "notes/host.json",
    "scratch.py",
    "terraform.tfstate",
    "terraform.tfstate.backup",
    "webhooks.yaml",
    "zonefix-journal/data.json",
    "zonefix_core/__pycache__/zones.cpython-313.pyc",
    "zonefix_core/rules/kubeconfig",
    "zonefix_core_old/zones.py",
    "zonefix_function/.env",
    "zonefix_function/.venv/lib/site.py",
]
ZRS = volume(split_terms())


@pytest.fixture(scope="module")
def used_checkout(checkout):
    for name in CLUTTER:
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / name).touch()
    return checkout


@pytest.fixture(scope="module")
def published(used_checkout, tmp_path_factory):
    app = tmp_path_factory.mktemp("published")
    for name in published_files(used_checkout):
        (app / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(used_checkout / name, app / name)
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


@pytest.mark.parametrize(
    ("funcignore", "path", "expected"),
    [
        (".venv*", ".venv/site.py", True),
        (".venv*", ".venv-3.13/site.py", False),
        ("*.key", "certs/tls.key", True),
        ("*.key", "tls.key", False),
        ("test", "tests/a.py", True),
        ("test", "test-data/a.py", False),
        ("!a.py\r\n**\r\n", "a.py", True),
    ],
)
def test_the_rules_used_here_are_those_of_core_tools_and_not_of_git(funcignore, path, expected):
    assert is_published(funcignore, path) == expected


@pytest.mark.parametrize("word_boundary", [True, False])
def test_all_of_the_function_is_published_and_nothing_else(used_checkout, word_boundary):
    modules = [*prepare.ROOT.glob("zonefix_core/**/*.py"), *prepare.ROOT.glob("zonefix_function/**/*.py")]
    app = {"function_app.py", "host.json", "requirements.txt"}
    app.update(path.relative_to(prepare.ROOT).as_posix() for path in modules)
    assert published_files(used_checkout, word_boundary) == app


def test_routes_have_no_prefix(published):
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

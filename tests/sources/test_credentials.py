"""Each way of logging in, judged by who a real API server says that we are."""

import base64
import json
import os
import pty
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import trustme

from tests.sources.scripted_server import reply, scripted
from tools.control_plane import control_plane
from tools.local_webhook import zonefix
from zonefix_cli.errors import CommandError
from zonefix_cli.sources.cluster import credentials, kubeconfig
from zonefix_cli.sources.cluster.client import LOGIN_FAILED, ApiError, Client

VERSION = "client.authentication.k8s.io/v1"
SECRET = "hunter2"
AUTHORITY = trustme.CA()


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    AUTHORITY.cert_pem.write_to_path(authority := tmp_path_factory.mktemp("clients") / "ca.crt")
    with control_plane(scheduler=False, controllers=False, api_flags=[f"--client-ca-file={authority}"]) as plane:
        yield plane


@pytest.fixture(scope="module")
def robot(api):
    """A second token, and its user."""
    api.kubectl("create", "serviceaccount", "robot")
    return SimpleNamespace(
        token=api.kubectl("create", "token", "robot").strip(), name="system:serviceaccount:default:robot"
    )


@pytest.fixture
def config(api, tmp_path):
    """Writes a kubeconfig for a user, in the test's folder."""
    return lambda user: str(shutil.copy(api.write_kubeconfig("user", user), tmp_path / "config"))


@pytest.fixture
def later(monkeypatch):
    """Moves the credentials' clock on by so many seconds."""
    return lambda seconds: monkeypatch.setattr(credentials, "time", SimpleNamespace(time=lambda: time.time() + seconds))


def user_info(client):
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    return client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review)["status"]["userInfo"]


def who(client):
    return user_info(client)["username"]


def certificate(name):
    leaf = AUTHORITY.issue_cert("client.example", common_name=name)
    return leaf.cert_chain_pems[0].bytes().decode(), leaf.private_key_pem.bytes().decode()


def encoded(text):
    return base64.b64encode(text.encode()).decode()


class Plugin:
    """A script beside the kubeconfig, which keeps a record of its runs."""

    def __init__(self, folder):
        self.folder = folder
        (script := folder / "login").write_text(
            '#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> runs\necho "$TENANT $*" > given\n'
            '[ -z "$ASKS" ] || { read -r answer; echo "$answer" > answer; }\ncat reply\n'
        )
        script.chmod(0o700)

    def user(self, **fields):
        return {"exec": {"apiVersion": VERSION, "command": "./login", **fields}}

    def gives(self, lasting=None, **status):
        if lasting is not None:
            status["expirationTimestamp"] = time.strftime(
                "%Y-%m-%dT%H:%M:%S.123456789Z", time.gmtime(time.time() + lasting)
            )
        (self.folder / "reply").write_text(
            json.dumps({"apiVersion": VERSION, "kind": "ExecCredential", "status": status})
        )

    @property
    def runs(self):
        return [json.loads(line) for line in (self.folder / "runs").read_text().splitlines() if line]


@pytest.fixture
def plugin(tmp_path):
    return Plugin(tmp_path)


def test_a_certificate_as_data_leaves_no_key_on_disk(config, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    cert, key = certificate("ada")
    client = Client(config({"client-certificate-data": encoded(cert), "client-key-data": encoded(key)}), None)
    assert (who(client), list(temporary.iterdir())) == ("ada", [])


def test_a_certificates_files_are_found_beside_the_kubeconfig_that_names_them(api, tmp_path):
    for name, text in zip(("tls.crt", "tls.key"), certificate("ada"), strict=True):
        (tmp_path / name).write_text(text)
    user = {"client-certificate": "tls.crt", "client-key": "tls.key", "token": None, "client-key-data": ""}
    (tmp_path / "users").write_text(json.dumps({"users": [{"name": "admin", "user": user}], "clusters": None}))
    assert who(Client(f"{tmp_path / 'users'}{os.pathsep}{api.kubeconfig}", None)) == "ada"
    assert who(Client(f"{api.kubeconfig}{os.pathsep}{tmp_path / 'users'}", None)) == "admin"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_token_file_is_read_again(api, robot, config, tmp_path, later, encoding):
    (tmp_path / "token").write_text(f"{api.token}\r\n", encoding=encoding)
    client = Client(config({"tokenFile": "token", "token": "stale"}), None)
    assert who(client) == "admin"
    (tmp_path / "token").write_text(robot.token)
    later(61)
    assert who(client) == robot.name


def test_a_token_stands_in_for_a_missing_file_and_comes_before_a_plugin(api, config):
    user = {"token": api.token, "tokenFile": "missing", "exec": {"apiVersion": VERSION, "command": "false"}}
    assert who(Client(config(user), None)) == "admin"


def test_a_pod_logs_in_as_its_service_account(api, robot, tmp_path, monkeypatch):
    monkeypatch.setattr(kubeconfig, "_SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(api.port))
    with pytest.raises(CommandError, match="no service account"):
        Client(None, None)
    shutil.copy(api.certificates.ca, tmp_path)
    (tmp_path / "namespace").write_text("shop\n")
    (tmp_path / "token").write_text("expired")
    client = Client(None, None)
    with pytest.raises(ApiError, match="refused the login"):
        who(client)
    (tmp_path / "token").write_text(robot.token)
    assert (who(client), client.namespace, client.context) == (robot.name, "shop", "")


def test_a_login_that_impersonates_is_that_user_and_has_only_its_rights(api, config):
    extra = {"example.com/on call": ["day", "night"]}
    user = {
        "token": api.token,
        "as": "zoë",
        "as-uid": "7",
        "as-groups": ["readers, all", "ops"],
        "as-user-extra": extra,
    }
    client = Client(config(user), None)

    groups = ["readers, all", "ops", "system:authenticated"]
    assert user_info(client) == {"username": "zoë", "uid": "7", "groups": groups, "extra": extra}
    assert client.send("GET", "/api/v1/persistentvolumes").status == 403


def test_a_password_is_sent(tmp_path):
    def echo(request):
        reply(200, {"sent": request.headers["Authorization"]})(request)

    with scripted(tmp_path, echo, user={"username": "ada", "password": "pä:ss"}) as (path, _):
        assert Client(path, None).request("GET", "/") == {"sent": f"Basic {encoded('ada:pä:ss')}"}


@pytest.mark.parametrize(("name", "field"), [("oidc", "id-token"), ("gcp", "access-token")])
def test_an_auth_providers_token_is_used_until_it_is_refused(api, config, name, field):
    assert who(Client(config({"auth-provider": {"name": name, "config": {field: api.token}}}), None)) == "admin"
    with pytest.raises(ApiError, match=f"renew the {name} token with any kubectl command"):
        who(Client(config({"auth-provider": {"name": name, "config": {field: "expired"}}}), None))


@pytest.mark.parametrize(
    ("user", "says"),
    [
        ({"auth-provider": {"name": "azure", "config": {"access-token": SECRET}}}, "kubelogin convert-kubeconfig"),
        ({"tokenFile": SECRET}, "tokenFile names a file that does not exist"),
        ({"tokenFile": os.devnull}, "tokenFile is empty"),
        ({"token": [SECRET]}, "token is not valid"),
        ({"client-key-data": f"{SECRET}xx"}, "client-key-data is not valid"),
        ({"client-certificate-data": encoded(SECRET)}, "certificate or key can't be read"),
        ({"token": SECRET, "as-groups": ["ops"]}, "names no user in as"),
        ({"token": SECRET, "as": "reader\n"}, "has a line break"),
        ({"exec": {"apiVersion": VERSION, "args": [SECRET]}}, "exec.command is missing"),
        ({"exec": {"apiVersion": VERSION, "command": "no-such", "installHint": "see the wiki"}}, "see the wiki"),
    ],
)
def test_a_user_that_cannot_log_in_is_told_why_without_its_secret(config, user, says):
    with pytest.raises(CommandError, match=says) as failure:
        Client(config(user), None)
    assert SECRET not in str(failure.value)


def test_a_plugin_gets_its_arguments_and_environment_and_the_cluster_if_it_asks(api, config, plugin, tmp_path):
    plugin.gives(token=api.token)
    assert (
        who(
            Client(
                config(
                    plugin.user(
                        interactiveMode="Never", args=["get-token", "a b"], env=[{"name": "TENANT", "value": "t"}]
                    )
                ),
                None,
            )
        )
        == "admin"
    )
    assert (tmp_path / "given").read_text() == "t get-token a b\n"

    document = json.loads(
        api.write_kubeconfig("user", plugin.user(provideClusterInfo=True, interactiveMode="Never")).read_text()
    )
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    document["clusters"][0]["cluster"]["extensions"] = [extension]
    (tmp_path / "config").write_text(json.dumps(document))
    Client(str(tmp_path / "config"), None)
    kubectl = [api.programs / "kubectl", f"--kubeconfig={tmp_path}/config", "--cache-dir=cache", "version"]
    subprocess.run(kubectl, capture_output=True, stdin=subprocess.DEVNULL, cwd=tmp_path, check=True)

    plain, ours, kubectls = plugin.runs
    assert plain == {"apiVersion": VERSION, "kind": "ExecCredential", "spec": {"interactive": False}}
    assert ours == kubectls
    assert ours["spec"]["cluster"]["config"] == {"audience": "a"}


def test_a_plugin_runs_once_for_all_threads_and_again_when_its_token_expires(api, robot, config, plugin, later):
    plugin.gives(token=api.token, lasting=3600)
    client = Client(config(plugin.user()), None)
    plugin.gives(token=robot.token, lasting=7200)
    later(3000)
    assert (who(client), len(plugin.runs)) == ("admin", 1)
    later(3600)
    with ThreadPoolExecutor(4) as threads:
        assert (set(threads.map(who, [client] * 8)), len(plugin.runs)) == ({robot.name}, 2)


def test_a_plugins_new_certificate_replaces_the_one_on_open_connections(config, plugin):
    def give(name):
        cert, key = certificate(name)
        plugin.gives(clientCertificateData=cert, clientKeyData=key, lasting=-1)

    give("ada")
    client = Client(config(plugin.user()), None)
    assert who(client) == "ada"
    give("grace")
    assert who(client) == "grace"


def test_after_a_401_the_kubeconfig_is_read_again_and_must_lead_to_the_same_server(api, config, plugin, tmp_path):
    plugin.gives(token="revoked")
    client = Client(config(plugin.user()), None)
    with pytest.raises(ApiError, match="refused the login"):
        who(client)
    plugin.gives(token=api.token)
    shutil.copy(api.write_kubeconfig("moved", plugin.user(), f"https://localhost:{api.port}"), tmp_path / "config")
    with pytest.raises(ApiError, match="no longer leads to the cluster") as refusal:
        who(client)
    config(plugin.user())
    assert (refusal.value.status, who(client), len(plugin.runs)) == (LOGIN_FAILED, "admin", 2)


@pytest.mark.parametrize(
    ("printed", "says"),
    [
        (None, "exited with status 1"),
        (SECRET, "printed no ExecCredential"),
        ({"status": {"token": SECRET, "expirationTimestamp": SECRET}}, "expirationTimestamp is not valid"),
        ({"status": {"token": SECRET}, "apiVersion": SECRET}, f"not in {VERSION}"),
        ({"status": {"clientKeyData": SECRET}}, "neither a token nor a certificate"),
        ({"status": {"token": ""}}, "neither a token nor a certificate"),
    ],
)
def test_no_request_follows_a_plugins_failure(plugin, tmp_path, printed, says):
    plugin.gives(token="a", lasting=-1)
    with scripted(tmp_path, reply(200), user=plugin.user()) as (path, asked):
        client = Client(path, None)
        (tmp_path / "reply").unlink()
        if isinstance(printed, dict):
            printed = json.dumps({"apiVersion": VERSION, "kind": "ExecCredential"} | printed)
        if printed:
            (tmp_path / "reply").write_text(printed)
        for _ in range(2):
            with pytest.raises(ApiError, match=says) as failure:
                client.send("GET", "/")
            assert (failure.value.status, SECRET in str(failure.value), asked) == (LOGIN_FAILED, False, [])


@pytest.mark.parametrize(("mode", "answer"), [("IfAvailable", "123456"), ("Never", "")])
def test_a_plugin_can_ask_on_the_terminal(api, config, plugin, tmp_path, mode, answer):
    plugin.gives(token=api.token)
    path = config(plugin.user(interactiveMode=mode, env=[{"name": "ASKS", "value": "yes"}]))
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as typing, os.fdopen(terminal) as stdin:
        typing.write(b"123456\n")
        command = [sys.executable, "-m", "zonefix_cli", "snapshot", "--kubeconfig", path]
        subprocess.run(command, stdin=stdin, capture_output=True, check=True, timeout=120)
    assert ((tmp_path / "answer").read_text().strip(), plugin.runs[0]["spec"]) == (
        answer,
        {"interactive": bool(answer)},
    )


def test_a_plugin_cannot_take_an_input_that_is_piped_in(api, config, plugin, tmp_path):
    plugin.gives(token=api.token)
    path = config(plugin.user(env=[{"name": "ASKS", "value": "yes"}]))
    done = zonefix("repair", "--kubeconfig", path, "--disks", "-", stdin="[]\n")
    assert (done.returncode, (tmp_path / "answer").read_text()) == (0, "\n"), done.stderr

"""Finding the cluster and the credentials as kubectl would, with the official client."""

import io
import logging
import os
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import yaml
from kubernetes import client, config
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

from zonefix_cli.errors import CommandError

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class _Terminal(io.StringIO):
    def isatty(self) -> bool:
        return True


class _Loader(KubeConfigLoader):  # type: ignore[misc]
    def _load_from_exec_plugin(self) -> bool:
        """The library hides a plugin's prompt unless stdout is a terminal, and goes on anonymously if it fails."""
        if "exec" not in self._user:
            return False
        causes: list[str] = []

        def keep(record: logging.LogRecord) -> bool:
            causes.append(record.getMessage())
            return False

        logging.root.addFilter(keep)
        try:
            with redirect_stdout(_Terminal()):
                if super()._load_from_exec_plugin():
                    return True
        finally:
            logging.root.removeFilter(keep)
        plugin, cause = self._user["exec"].safe_get("command"), "; ".join(causes)
        if "'NoneType' object has no attribute 'strip'" in cause:
            cause = "it exited with an error"  # The library trips over stderr that it didn't capture.
        raise CommandError(f"the login plugin {plugin} failed ({cause}); log in again, for instance with az login")


def load(kubeconfig: str | None, context: str | None) -> tuple[Any, str]:
    """The client's configuration, and the context's namespace."""
    configuration = client.Configuration()
    paths = kubeconfig or os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")
    try:
        if not any(Path(path).expanduser().is_file() for path in paths.split(os.pathsep)):
            if kubeconfig or context or "KUBERNETES_SERVICE_HOST" not in os.environ:
                raise CommandError(f"no kubeconfig at {paths}; pass --kubeconfig, or run az aks get-credentials")
            config.load_incluster_config(configuration)
            return configuration, _POD_NAMESPACE.read_text().strip()
        loader = _Loader(KubeConfigMerger(paths).config, active_context=context, config_base_path=None)
        loader.load_and_set(configuration)
        return configuration, loader.current_context["context"].get("namespace") or "default"
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise CommandError(f"{paths}{line}: the kubeconfig is not valid YAML") from None  # Its text holds keys.
    except (config.ConfigException, OSError) as error:
        raise CommandError(f"{paths}: can't use this kubeconfig: {error}") from None
    except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError):
        raise CommandError(f"{paths}: this is not a kubeconfig in UTF-8") from None

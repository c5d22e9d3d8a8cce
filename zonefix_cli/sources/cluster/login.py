"""Staying logged in to one cluster for as long as a command runs."""

import re
import threading

import urllib3

from zonefix_cli.errors import CommandError
from zonefix_cli.sources.cluster.connections import new_pool
from zonefix_cli.sources.cluster.credentials import credentials_of
from zonefix_cli.sources.cluster.impersonation import impersonation_headers
from zonefix_cli.sources.cluster.kubeconfig import ChosenContext, KubeconfigFiles


class Login:
    """The login to one cluster. Threads can share it, and then a plugin prompts only once."""

    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        self._kubeconfig = kubeconfig
        self._lock = threading.Lock()
        self._log_in(KubeconfigFiles(kubeconfig).context(context))
        self.server = _server_of(self.context)

    def for_request(self) -> tuple[urllib3.PoolManager, urllib3.HTTPHeaderDict]:
        """The connections and the headers to send a request with. Raises, rather than leave out credentials."""
        with self._lock:
            if self._has_failed:
                self._log_in_again()
            elif self._credentials.are_due:
                self._renew()
            authorization = self._credentials.authorization
            return self._pool, self._impersonation | ({"Authorization": authorization} if authorization else {})

    def note_refusal(self) -> None:
        """Has the next request log in again."""
        self._has_failed = True

    def _log_in(self, context: ChosenContext) -> None:
        self._impersonation = impersonation_headers(context.user)
        credentials = credentials_of(context.user, context.endpoint)
        self._pool = new_pool(context.endpoint, credentials.certificate)
        self.context, self._credentials, self._has_failed = context, credentials, False

    def _log_in_again(self) -> None:
        """Gets new credentials, since the plugin may give a better token now, or the user may have logged in again."""
        context = KubeconfigFiles(self._kubeconfig).context(self.context.name)
        if _server_of(context) != self.server:
            raise CommandError(f"context {self.context.name} no longer leads to the cluster at {self.server}")
        self._log_in(context)

    def _renew(self) -> None:
        try:
            renewed = credentials_of(self.context.user, self.context.endpoint)
            if renewed.certificate != self._credentials.certificate:  # Open connections would go on with the old one.
                self._pool = new_pool(self.context.endpoint, renewed.certificate)
        except CommandError:
            self._has_failed = True
            raise
        self._credentials = renewed


def _server_of(context: ChosenContext) -> str:
    """Without any user and password in the URL, which aren't sent and must not be shown."""
    return re.sub(r"(?<=//)[^/]*@", "", context.endpoint.server, count=1).rstrip("/")

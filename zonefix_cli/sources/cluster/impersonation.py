"""The headers by which a kubeconfig's user acts as another, often one with fewer rights."""

from urllib.parse import quote

from urllib3 import HTTPHeaderDict

from zonefix_cli.errors import CommandError
from zonefix_cli.sources.cluster.kubeconfig import User


def impersonation_headers(user: User) -> HTTPHeaderDict:
    fields = [("User", user.as_user)] if user.as_user else []
    fields += [("Uid", user.as_uid)] if user.as_uid else []
    fields += [("Group", group) for group in user.as_groups]
    fields += [(f"Extra-{quote(key, safe='')}", each) for key, values in user.as_user_extra.items() for each in values]
    if fields and not user.as_user:
        raise CommandError("the login has as-uid, as-groups or as-user-extra, but names no user in as")
    if not all(value.isprintable() for _, value in fields):
        raise CommandError("the login's as, as-uid, as-groups or as-user-extra has a line break or a stray character")
    # http.client writes a header in Latin-1, and the API server reads it as UTF-8.
    return HTTPHeaderDict([(f"Impersonate-{name}", value.encode().decode("latin-1")) for name, value in fields])

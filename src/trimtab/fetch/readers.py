"""Under lockdown, who may have an artifact from our port.

A network policy keeps tenants' pods from it. It cannot keep Trimtab from it, and Trimtab dials what
a tenant names: a repository, a chart in an index, a redirect, a schema. So its own requests, from
any replica or shard, are known by their headers, which a tenant cannot choose.
"""

from collections.abc import Mapping

USER_AGENT = "trimtab"

_ON_BEHALF_OF = "Trimtab-Namespace"
# Also the programs that we start.
_OUR_AGENTS = (USER_AGENT, "helm/", "git/")


def reader_headers(namespace: str) -> dict[str, str]:
    """To download the artifact of a source in that namespace."""
    return {"User-Agent": USER_AGENT, _ON_BEHALF_OF: namespace}


def as_ours(chosen: Mapping[str, str]) -> dict[str, str]:
    """For the one kind of request whose headers a tenant does choose: a metric's."""
    headers = {name.lower(): value for name, value in chosen.items()}
    headers.pop(_ON_BEHALF_OF.lower(), None)
    return headers | {"user-agent": f"{USER_AGENT} {headers.get('user-agent', '')}".strip()}


def may_read(headers: Mapping[str, str], namespace: str) -> bool:
    is_ours = headers.get("User-Agent", "").lower().startswith(_OUR_AGENTS)
    return not is_ours or headers.get(_ON_BEHALF_OF) == namespace

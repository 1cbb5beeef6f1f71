"""The proxy variables, read as kubectl reads them: NO_PROXY may hold networks."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit
from urllib.request import getproxies_environment


def proxy_for(server: str) -> str | None:
    try:
        address = urlsplit(server)
    except ValueError:
        return None
    proxies, host = getproxies_environment(), address.hostname or ""
    exempt = ["localhost", "127.0.0.0/8", "::1", *proxies.get("no", "").lower().split(",")]
    if any(_covers(each.strip(), host, address.netloc) for each in exempt):
        return None
    proxy = proxies.get(address.scheme)
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


def _covers(entry: str, host: str, host_and_port: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    domain = entry.lstrip("*.")
    return entry in ("*", host_and_port) or (bool(domain) and f".{host}".endswith(f".{domain}"))

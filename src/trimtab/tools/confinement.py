"""What a confined process may touch.

The system's part is an allow-list, so the home folder, a pod's service account token and the
environment of other processes are out of reach without being named.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from trimtab.tools import landlock
from trimtab.tools.landlock import READ, WRITE, Access

_LIBRARIES = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/nix/store"),
    *("/etc/ld.so.cache", "/dev/urandom", "/dev/random", "/dev/zero"),
)
_PROGRAMS = (
    *("/bin", "/usr/bin", "/usr/libexec", "/usr/share"),
    *("/usr/local/bin", "/usr/local/libexec", "/usr/local/share"),
)
_RESOLVER = ("resolv.conf", "hosts", "host.conf", "nsswitch.conf", "gai.conf", "services")
_TRUST = (
    *("ssl/certs", "ssl/cert.pem", "ssl/ca-bundle.pem", "ssl/openssl.cnf", "ca-certificates"),
    *("pki/tls/certs", "pki/tls/openssl.cnf", "pki/ca-trust", "crypto-policies", "gnutls"),
    "gcrypt",
)
# ssh refuses to run for a user whom it cannot look up.
_ACCOUNTS = ("passwd", "group")
_NETWORK = (*_PROGRAMS, *(f"/etc/{name}" for name in (*_RESOLVER, *_TRUST, *_ACCOUNTS)))

CA_VARIABLES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE"),
    *("GIT_SSL_CAINFO", "GIT_SSL_CAPATH"),
)


@dataclass(frozen=True, slots=True)
class Confinement:
    """All that the process may touch, besides its own executable and the system's libraries.

    `network` allows TCP and what its clients need: the system's programs, the resolver's files,
    and CA certificates, those that the process's environment names included.
    """

    read: Sequence[Path] = ()
    write: Sequence[Path] = ()
    network: bool = False

    def grants(
        self, programs: Sequence[str], env: Mapping[str, str]
    ) -> Iterator[tuple[str | Path, Access]]:
        yield "/dev/null", WRITE
        # Names only. Without them, Python may close every possible descriptor, one by one.
        yield "/proc", Access.READ_DIR
        readable: list[str | Path] = [*programs, *_LIBRARIES, *self.read]
        if self.network:
            readable += _NETWORK
            readable += (p for name in CA_VARIABLES for p in env.get(name, "").split(":") if p)
            readable += (folder for program in programs for folder in _installed_with(program))
        yield from ((path, READ) for path in readable)
        yield from ((path, WRITE) for path in self.write)


def can_confine() -> bool:
    """False on macOS and on kernels without Landlock, where every process runs unconfined."""
    return landlock.abi() > 0


def _installed_with(program: str) -> list[Path]:
    """The helpers and libraries of a program that is installed under a prefix of its own."""
    folder = Path(os.path.realpath(program)).parent
    if folder.name != "bin":
        return []
    return [folder.parent / name for name in ("bin", "lib", "libexec", "share/git-core", "ssl")]

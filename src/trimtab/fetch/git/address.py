"""A remote's address, kept apart from any login that was written into it."""

import posixpath
import re
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import quote, unquote, urlsplit

from trimtab.fetch.proxy import authority_of
from trimtab.fetch.text import raw
from trimtab.problem import Problem, ProblemError

_DEFAULT_PORTS = {"https": 443, "http": 80, "ssh": 22}
_HOST = re.compile(r"[\w:][\w.:-]*")
_SSH_USER = re.compile(r"(\w[\w.@+-]*)?")
_SCP_STYLE = re.compile(r"(?P<login>(?:[^@/:]+@)?[^@/:]+):(?!//)/?(?P<path>.*)")


@dataclass(frozen=True, slots=True)
class Address:
    scheme: str
    host: str
    written_port: int | None
    # Percent-encoded.
    path: str
    username: str = field(default="", repr=False)
    password: str = field(default="", repr=False)

    @classmethod
    def parse(cls, url: str) -> Self:
        # The messages never repeat the address, which may hold a password.
        try:
            parts = urlsplit(url.strip())
            port = parts.port
        except ValueError:
            raise _invalid(
                "its host or port is malformed",
                "put '/' and not ':' before the path, as in ssh://git@host/org/repository,"
                " and percent-encode a password",
            ) from None
        username = unquote(parts.username or "")
        if parts.scheme not in _DEFAULT_PORTS:
            raise _invalid("only https, http and ssh are allowed", "start it with one of those")
        if not _HOST.fullmatch(parts.hostname or ""):
            raise _invalid("it names no valid host", "write it as https://host/org/repository")
        if parts.scheme == "ssh" and not _SSH_USER.fullmatch(username):
            raise _invalid("its user name is malformed", "write it as ssh://git@host/repository")
        path = quote(raw(parts.path), safe="/%~@:+,=!$&'()*;")
        password = unquote(parts.password or "")
        return cls(parts.scheme, parts.hostname or "", port, path, username, password)

    @property
    def port(self) -> int:
        return self.written_port or _DEFAULT_PORTS[self.scheme]

    @property
    def authority(self) -> str:
        return authority_of(self.host, self.written_port)

    def __str__(self) -> str:
        """Safe to print and to put on a command line."""
        user = f"{self.username}@" if self.scheme == "ssh" and self.username else ""
        return f"{self.scheme}://{user}{self.authority}{self.path}"

    def trusts(self, other: Self) -> bool:
        """Whether this remote's credentials may go to `other`."""
        if self.scheme == other.scheme == "ssh":
            # A key gives nothing away, and known_hosts decides which hosts are spoken to.
            return True
        moves = (self.scheme, self.port, other.scheme, other.port)
        same_service = moves[:2] == moves[2:] or moves == ("http", 80, "https", 443)
        return self.host == other.host and same_service

    def of_submodule(self, url: str) -> Self:
        if url.startswith(("./", "../")):
            path = posixpath.normpath(f"{self.path}/{quote(raw(url), safe='/%')}")
            return replace(self, path=f"/{path.lstrip('/')}")
        if short := _SCP_STYLE.fullmatch(url):
            url = f"ssh://{short['login']}/{short['path']}"
        return self.parse(url)


def _invalid(cause: str, fix: str) -> ProblemError:
    return ProblemError(Problem("git-url-invalid", f"failed to parse url: {cause}", fix))

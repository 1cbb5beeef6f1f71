"""Turns what Git, curl and OpenSSH print into a cause and a fix."""

import re

from trimtab.fetch.git.address import Address
from trimtab.fetch.git.command import detail_of
from trimtab.fetch.git.credentials import Credentials
from trimtab.fetch.proxy import Proxy
from trimtab.problem import Problem

_FROM_PROXY = r"proxy|SOCKS|(?-i:CONNECT)|connect to|error: 407"
# What a server says of its own disk comes after "remote".
_OWN_DISK = re.compile(
    r"^(?!remote:|(?:fatal|error): remote ).*?"
    r"(No space left on device|Out of diskspace|Disk quota exceeded|Read-only file system)",
    re.MULTILINE,
)


def explain(
    stderr: str, address: Address, credentials: Credentials, proxy: Proxy | None
) -> Problem:
    # A repository may well be called tls-proxy.
    wording = stderr.replace(str(address), "").replace(f" {address.host} ", " ")

    def says(pattern: str) -> bool:
        return re.search(pattern, wording, re.IGNORECASE) is not None

    # Masked before it is cut short, which could leave half a secret.
    secrets = [*credentials.secrets, proxy.password if proxy else ""]
    detail = detail_of(Problem("git-operation-failed", stderr).without(secrets).message)
    if disk := _OWN_DISK.search(wording):
        return Problem(
            "artifact-storage-failed",
            f"git cannot write its scratch files: {disk[1]}",
            "make room in the folder that --cache-dir names, or TMPDIR for a command without it",
        )
    if proxy and address.scheme != "ssh" and says(_FROM_PROXY):
        return proxy.failure(detail)
    if says("Host key verification failed"):
        changed = says("IDENTIFICATION HAS CHANGED|REVOKED")
        cause = "differs from the one in" if changed else "is not in"
        return Problem(
            "git-host-key-unknown",
            f"the host key of {address.authority} {cause} the Secret's 'known_hosts'",
            f"check what `ssh-keyscan -p {address.port} {address.host}` prints against the"
            " server's published fingerprints, and store it as 'known_hosts'",
        )
    if says(r"Permission denied \("):
        return Problem(
            "git-ssh-key-refused",
            f"'{address}' refused the SSH key",
            "add the public key to the repository as a deploy key, and check the address's user",
        )
    if says(r"could not read (Username|Password)|Authentication failed|error: 40[13]"):
        if credentials.authorization:
            return Problem(
                "git-credentials-refused",
                f"authentication failed: '{address}' refused the credentials",
                "check that the Secret's password or token is current and may read the repository",
            )
        return Problem(
            "git-credentials-required",
            f"authentication required: '{address}' is private or does not exist",
            "check the address, or point spec.secretRef at a Secret with 'username' and"
            " 'password'; credentials go only to the host in spec.url",
        )
    if says(
        r"repository .*not found|not appear to be a git repo|error: 404|not valid: |dumb http"
        r"|could not be found|TF401019"
    ):
        return Problem(
            "git-repository-missing",
            f"repository not found: '{address}' is not a Git repository",
            "check the address; a private repository looks the same to an account without access",
        )
    if says(r"unexpected TLS packet|wrong version number"):
        return Problem(
            "git-tls-failed",
            f"{address.authority} does not speak TLS: {detail}",
            "check the port, or use http://",
        )
    if says(r"certificate|\bSSL|\bTLS|gnutls"):
        return Problem(
            "git-tls-failed",
            f"cannot make a TLS connection to {address.authority}: {detail}",
            "put a private CA's certificate in the Secret's 'ca.crt', and a client certificate,"
            " if the server wants one, in 'tls.crt' and 'tls.key'",
        )
    if says(r"getpeername|(Recv|Send) failure|Empty reply|Connection reset") and (
        address.scheme == "https"
    ):
        # Under TLS 1.3 this is also all that a client learns of a certificate that was wanted.
        return _unreachable(
            address,
            "it hung up",
            "; it may also want a client certificate, in 'tls.crt' and 'tls.key'",
        )
    if says(
        r"resolve host|connect to|Connection (refused|reset|closed|timed out)|Empty reply"
        r"|error: (5\d\d|429)|hung up|early EOF|RPC failed"
    ):
        return _unreachable(address, detail)
    return Problem(
        "git-operation-failed",
        f"git failed on '{address}': {detail}",
        "run `git clone` on that address with the same credentials to see more",
    )


def _unreachable(address: Address, cause: str, hint: str = "") -> Problem:
    return Problem(
        "git-remote-unreachable",
        f"cannot reach '{address}': {cause}",
        f"check the address, and that the server is up and reachable from the controller{hint}",
    )

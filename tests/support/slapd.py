"""Debian's OpenLDAP server on loopback, with one user in it."""

import os
import socket
import subprocess
from contextlib import contextmanager, suppress

from tests.support import debian
from tests.support.peers import free_address
from tests.support.waiting import eventually

SUFFIX = "dc=example,dc=com"

_CONFIG = """\
include {root}/etc/ldap/schema/core.schema
include {root}/etc/ldap/schema/cosine.schema
include {root}/etc/ldap/schema/inetorgperson.schema
modulepath {root}/usr/lib/ldap
moduleload back_mdb
pidfile {directory}/slapd.pid
require authc
database mdb
directory {directory}
suffix {suffix}
rootdn cn=admin,{suffix}
rootpw directory-password
"""
_ENTRIES = f"""\
dn: {SUFFIX}
objectClass: domain

dn: ou=people,{SUFFIX}
objectClass: organizationalUnit

dn: uid=bob,ou=people,{SUFFIX}
objectClass: inetOrgPerson
cn: Bob Example
givenName: Bob
sn: Example
mail: bob@example.com
userPassword: bob-password
"""


@contextmanager
def running_slapd(directory, address=None):
    """Gives its URL."""
    root, address = debian.unpacked(("slapd",)), address or free_address()
    env, config = os.environ | debian.environment(root), directory / "slapd.conf"
    config.write_text(_CONFIG.format(root=root, directory=directory, suffix=SUFFIX))
    slapd = root / "usr/sbin/slapd"
    subprocess.run([slapd, "-Tadd", "-f", config], input=_ENTRIES, text=True, env=env, check=True)

    def listens():
        if process.poll() is not None:
            raise RuntimeError(f"slapd cannot listen on {address}")
        with suppress(OSError), socket.create_connection(address.split(":")):
            return True
        return False

    command = [slapd, "-d", "0", "-f", config, "-h", f"ldap://{address}"]
    with subprocess.Popen(command, env=env) as process:
        try:
            eventually(listens)
            yield f"ldap://{address}"
        finally:
            process.kill()

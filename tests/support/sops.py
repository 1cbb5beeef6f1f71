"""The real `sops`, to encrypt what a test decrypts and to say what the result must be."""

import subprocess

import pyrage

from tests.support.components import unavailable
from trimtab.problem import ProblemError
from trimtab.render.sops import Keyring
from trimtab.tools import binaries


class AgeKey:
    def __init__(self):
        identity = pyrage.x25519.Identity.generate()
        self.private, self.public = str(identity), str(identity.to_public())
        self.keyring = Keyring.from_secret({"identity.agekey": self.private.encode()})


class Sops:
    """It has a home of its own, an age key, and no variable but those that a test gives."""

    def __init__(self, program, home):
        self.program, self.home, self.key = program, home, AgeKey()

    @classmethod
    async def at(cls, home):
        try:
            return cls(await binaries.ensure("sops"), home)
        except ProblemError as error:
            unavailable(str(error))

    def run(self, *arguments, stdin, env=None):
        done = subprocess.run(
            [self.program, *arguments, "--filename-override=file"],
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            cwd=self.home,
            env={"HOME": str(self.home), "SOPS_AGE_KEY": self.key.private, **(env or {})},
            capture_output=True,
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def encrypt(self, plain, format_="yaml", *flags, to=None, env=None):
        """`to` is the flags that name the keys; by default our age key."""
        to = [f"--age={self.key.public}"] if to is None else to
        return self.run("encrypt", *_types(format_, format_), *to, *flags, stdin=plain, env=env)

    def decrypt(self, encrypted, format_="yaml", output=None):
        types = _types(format_, output or format_)
        return self.run("decrypt", "--ignore-mac", *types, stdin=encrypted)


def _types(given, wanted):
    return f"--input-type={given}", f"--output-type={wanted}"

"""Decrypts SOPS files and objects.

Ordinary age keys are handled in process, which is some forty times cheaper than starting a
program. Every other kind of key goes through the `sops` binary. The MAC is never checked: by the
time an object is decrypted, kustomize has changed names and labels that the MAC covers.
"""

from trimtab.render.sops.decrypt import (
    OPT_OUT,
    Decrypted,
    decrypt_file,
    decrypt_object,
    is_encrypted_object,
    is_exempt,
)
from trimtab.render.sops.formats import Format, format_of
from trimtab.render.sops.keyring import Keyring

__all__ = [
    "OPT_OUT",
    "Decrypted",
    "Format",
    "Keyring",
    "decrypt_file",
    "decrypt_object",
    "format_of",
    "is_encrypted_object",
    "is_exempt",
]

"""RSA's signatures are checked by Keycloak and by GitHub's stand-in."""

import base64

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from trimtab.fetch.jwt import signed_token

KEY = ec.generate_private_key(ec.SECP256R1())
PEM = KEY.private_bytes(
    serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
)


def test_an_elliptic_signature_is_its_two_numbers():
    signed, _, signature = signed_token({"sub": "a"}, PEM, "ES256").rpartition(".")

    raw = base64.urlsafe_b64decode(signature + "==")
    numbers = utils.encode_dss_signature(int.from_bytes(raw[:32]), int.from_bytes(raw[32:]))
    assert KEY.public_key().verify(numbers, signed.encode(), ec.ECDSA(hashes.SHA256())) is None


@pytest.mark.parametrize(("pem", "told"), [(PEM, "not one for RS256"), (b"key", "no private key")])
def test_a_key_that_does_not_fit(pem, told):
    with pytest.raises(ValueError, match=told):
        signed_token({}, pem)

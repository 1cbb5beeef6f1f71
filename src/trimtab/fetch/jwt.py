"""Signed JSON Web Tokens, with which a client proves who it is."""

import base64
import json
from collections.abc import Mapping


def signed_token(claims: Mapping[str, object], pem: bytes, algorithm: str = "RS256") -> str:
    """Raises ValueError for a key that is none, or does not fit the algorithm."""
    parts = ({"alg": algorithm, "typ": "JWT"}, claims)
    signed = b".".join(_base64(json.dumps(part).encode()) for part in parts)
    return (signed + b"." + _base64(_signature(signed, pem, algorithm))).decode()


def _signature(data: bytes, pem: bytes, algorithm: str) -> bytes:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa, utils

    try:
        key = serialization.load_pem_private_key(pem, None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError("the key is no private key in PEM") from None
    digests = {"256": hashes.SHA256(), "384": hashes.SHA384(), "512": hashes.SHA512()}
    family, digest = algorithm[:2], digests.get(algorithm[2:])
    if isinstance(key, ed25519.Ed25519PrivateKey) and algorithm == "EdDSA":
        return key.sign(data)
    if digest and isinstance(key, rsa.RSAPrivateKey) and family in ("RS", "PS"):
        salted = padding.PSS(padding.MGF1(digest), digest.digest_size)
        return key.sign(data, padding.PKCS1v15() if family == "RS" else salted, digest)
    if digest and isinstance(key, ec.EllipticCurvePrivateKey) and family == "ES":
        numbers = utils.decode_dss_signature(key.sign(data, ec.ECDSA(digest)))
        return b"".join(each.to_bytes((key.key_size + 7) // 8) for each in numbers)
    raise ValueError(f"the key is not one for {algorithm}")


def _base64(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")

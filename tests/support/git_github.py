"""The part of GitHub's REST API that gives an App its tokens, as GitHub documents it."""

import base64
import json
import time
from datetime import UTC, datetime, timedelta

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.support.git import Handler, LoopbackServer
from tests.support.git_tls import private_pem


class GitHubApi(LoopbackServer):
    """App 7 is installed for the user "octo", as number 42. Only its newest token opens `git`."""

    def __init__(self, git_server, tls=None):
        super().__init__(_Routes, tls)
        self.git = git_server
        self.key = rsa.generate_private_key(65537, 2048)
        self.lifetime = timedelta(hours=1)
        self.tokens = []
        git_server.basic = ("x-access-token", "none yet")

    def secret(self, **changes):
        data = {
            "githubAppID": "7",
            "githubAppInstallationID": "42",
            "githubAppBaseURL": f"{self.url}/api/v3",
            "githubAppPrivateKey": private_pem(
                self.key, serialization.PrivateFormat.TraditionalOpenSSL
            ).decode(),
        }
        return {key: value for key, value in (data | changes).items() if value is not None}


class _Routes(Handler):
    def do_GET(self):
        self._answer("/api/v3/users/octo/installation", 200, lambda: {"id": 42})

    def do_POST(self):
        self._answer("/api/v3/app/installations/42/access_tokens", 201, self._token)

    def _answer(self, path, status, body):
        if not self._signed_by_app():
            self.reply(401, b'{"message": "A JSON web token could not be decoded"}')
        elif self.path != path:
            self.reply(404, b'{"message": "Not Found"}')
        else:
            self.reply(status, json.dumps(body()).encode())

    def _token(self):
        api = self.server
        api.tokens.append(f"ghs_token{len(api.tokens)}")
        api.git.basic = ("x-access-token", api.tokens[-1])
        expiry = (datetime.now(UTC) + api.lifetime).strftime("%Y-%m-%dT%H:%M:%SZ")
        return {"token": api.tokens[-1], "expires_at": expiry}

    def _signed_by_app(self):
        signed, _, signature = self.headers["Authorization"].removeprefix("Bearer ").rpartition(".")
        header, claims = (json.loads(_decoded(part)) for part in signed.split("."))
        try:
            self.server.key.public_key().verify(
                _decoded(signature), signed.encode(), padding.PKCS1v15(), hashes.SHA256()
            )
        except InvalidSignature:
            return False
        timely = claims["iat"] <= time.time() < claims["exp"] <= time.time() + 600
        return header["alg"] == "RS256" and str(claims["iss"]) == "7" and timely


def _decoded(part):
    return base64.urlsafe_b64decode(part + "==")

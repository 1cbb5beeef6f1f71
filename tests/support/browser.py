"""`trimtab ui` as a process, and a real Chromium in front of it."""

import http.client
import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect, sync_playwright

from tests.support.cluster import TRIMTAB
from tests.support.components import unavailable

PATIENCE_MS = 45_000
# It is to dial nothing but what a page asks for.
_QUIET = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


@contextmanager
def chromium():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not program:
        unavailable("needs chromium on the PATH, or its path in CHROMIUM")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def tab_in(browser, **options):
    """No script may fail in it, and no request may leave loopback."""
    context = browser.new_context(**{"viewport": {"width": 1360, "height": 860}} | options)
    context.set_default_timeout(PATIENCE_MS)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda line: _is_fault(line) and faults.append(line.text))
    page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    try:
        yield page
    finally:
        context.close()
    assert not faults


def _is_fault(line):
    return line.type == "error" and not line.text.startswith("Failed to load resource")


class Ui:
    """On a free port, as a context manager."""

    def __init__(self, kubeconfig, *flags):
        self._command = [
            *TRIMTAB,
            "ui",
            f"--kubeconfig={kubeconfig}",
            "--listen=127.0.0.1:0",
            *flags,
        ]

    def __enter__(self):
        self.process = subprocess.Popen(
            self._command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        self.printed = self.process.stdout.readline().strip()
        assert self.printed, self.process.stderr.read()
        address = urlsplit(self.printed)
        self.host, self.key = address.netloc, parse_qs(address.query).get("token", [""])[0]
        return self

    def __exit__(self, *_):
        self.process.terminate()
        _, said = self.process.communicate(timeout=30)
        assert self.process.returncode == 0, said
        assert "Traceback" not in said, said

    def url(self, path="/"):
        token = f"{'&' if '?' in path else '?'}token={self.key}" if self.key else ""
        return f"http://{self.host}{path}{token}"

    def call(self, method, path, body=None, *, key=None, **headers):
        """Gives the status, the headers and the text."""
        connection = http.client.HTTPConnection(self.host)
        headers["Authorization"] = f"Bearer {self.key if key is None else key}"
        try:
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.headers, response.read().decode()
        finally:
            connection.close()

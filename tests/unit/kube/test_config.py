import json
import os
import sys

import pytest
import yaml

from trimtab.api.core import CONFIG_MAP
from trimtab.api.meta import Key
from trimtab.kube.client import path_of
from trimtab.kube.config import ClusterConfig, ExecPlugin, config_from_secret, load_config
from trimtab.kube.credentials import Credentials
from trimtab.kube.proxy import proxy_for
from trimtab.problem import ProblemError


def kubeconfig(name="one", user=None, **cluster):
    return yaml.safe_dump(
        {
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": {"server": f"https://{name}/", **cluster}}],
            "users": [{"name": name, "user": user or {"token": "secret-token"}}],
        }
    )


def test_files_merge_as_in_kubectl(tmp_path, monkeypatch):
    (tmp_path / "ca.pem").write_text("the CA")
    (tmp_path / "a").write_text(kubeconfig("one"))
    user = {"token": "t", "as": "jo", "as-groups": ["ops"]}
    (tmp_path / "b").write_text(kubeconfig("two", user, **{"certificate-authority": "ca.pem"}))
    files = [str(tmp_path / name) for name in ("absent", "a", "b")]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))

    assert load_config() == ClusterConfig("https://one", token="secret-token")
    assert "secret-token" not in repr(load_config())
    assert load_config(context="two") == ClusterConfig(
        "https://two", ca=b"the CA", token="t", act_as="jo", act_as_groups=("ops",)
    )
    with pytest.raises(ProblemError, match=r"no context 'three' \(it has: one, two\)"):
        load_config(context="three")
    with pytest.raises(ProblemError, match="kubeconfig-missing"):
        load_config(files[0])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "config").write_bytes(kubeconfig().replace("\n", "\r\n").encode(encoding))

    assert load_config(str(tmp_path / "config")).token == "secret-token"


@pytest.mark.parametrize(
    "text",
    ["", "just words", "[1]", "clusters: 3", "contexts: [{}]", kubeconfig(user={"exec": 1})],
)
def test_anything_else_is_a_problem(tmp_path, text):
    (tmp_path / "config").write_text(text)

    with pytest.raises(ProblemError, match="kubeconfig-invalid"):
        load_config(str(tmp_path / "config"))


@pytest.mark.parametrize("field", ["tokenFile", "client-key", "exec", "auth-provider"])
def test_a_secret_may_hold_only_inline_credentials(field):
    with pytest.raises(ProblemError, match=f"uses '{field}'"):
        config_from_secret(kubeconfig(user={field: "x"}).encode(), "Secret", allow_insecure=False)


@pytest.mark.parametrize("allowed", [False, True])
def test_a_secret_skips_the_tls_check_only_when_allowed(allowed):
    content = kubeconfig(
        user={"token": "t", "tokenFile": "/x"}, **{"insecure-skip-tls-verify": True}
    )

    config = config_from_secret(content.encode(), "Secret", allow_insecure=allowed)

    assert config == ClusterConfig("https://one", insecure=allowed, token="t")


async def test_a_rotated_token_file_is_read_again_once_the_old_one_is_refused(tmp_path):
    (tmp_path / "token").write_text("old\n")
    credentials = Credentials(ClusterConfig("https://one", token_file=str(tmp_path / "token")))
    old = await credentials.proof()
    (tmp_path / "token").write_text("new\n")

    assert await credentials.proof() is old
    assert credentials.reject(old)
    assert (await credentials.proof()).authorization == "Bearer new"


@pytest.mark.parametrize(("year", "second"), [(2000, "Bearer xx"), (2999, "Bearer x")])
async def test_an_exec_plugin_runs_again_only_when_its_token_has_expired(tmp_path, year, second):
    answer = {"status": {"token": "TOKEN", "expirationTimestamp": f"{year}-01-01T00:00:00Z"}}
    script = (
        "import os; f = open(os.environ['RUNS'], 'a+'); f.write('x'); f.seek(0);"
        f"print({json.dumps(answer)!r}.replace('TOKEN', f.read()))"
    )
    plugin = ExecPlugin(sys.executable, "v1", ("-c", script), (("RUNS", str(tmp_path / "runs")),))
    credentials = Credentials(ClusterConfig("https://one", exec_plugin=plugin))

    assert (await credentials.proof()).authorization == "Bearer x"
    assert (await credentials.proof()).authorization == second


@pytest.mark.parametrize(
    ("server", "proxied"),
    [
        ("https://127.0.0.1:6443", False),
        ("https://10.96.0.1", False),
        ("https://api.corp.example:6443", False),
        ("https://notcorp.example", True),
        ("https://192.0.2.1", True),
    ],
)
def test_no_proxy(monkeypatch, server, proxied):
    monkeypatch.setenv("https_proxy", "proxy:3128")
    monkeypatch.setenv("no_proxy", "10.0.0.0/8, .corp.example,")

    assert proxy_for(server) == ("http://proxy:3128" if proxied else None)


@pytest.mark.parametrize("key", [("a", ""), ("", "a"), ("a", ".."), ("a/b", "c"), ("a", "%2e")])
def test_no_name_can_reach_a_collection_or_another_path(key):
    with pytest.raises(ProblemError, match="object-name-invalid"):
        path_of(CONFIG_MAP, Key(*key))

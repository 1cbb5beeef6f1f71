import pytest
from click.testing import CliRunner

from trimtab.api.served import FLUX_KINDS
from trimtab.cli.kinds import parse_kind, spelling
from trimtab.cli.main import COMMANDS, main
from trimtab.cli.options import size


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command):
    result = CliRunner().invoke(main, [command, "--help"])

    assert (result.exit_code, result.output.startswith("Usage:")) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["get"], "name a kind"),
        (["get", "pods"], "'pods' is not a kind that Trimtab serves"),
        (["get", "ks", "--kubeconfig", "absent"], "there is no kubeconfig at absent"),
        (["get", "ks", "-l", "a in ("], "selector"),
        (["reconcile", "ks", "a", "--force"], "--force is for"),
        (["reconcile", "rsip", "a", "--reset"], "--reset is for"),
        (["reconcile", "source", "external", "a"], "artifact generator"),
        (["reconcile", "ks"], "give one name"),
        (["reconcile", "ks", "a", "--timeout", "5"], "'5' is not a duration"),
        (["reconcile", "ks", "a", "--all"], "give one name, or else --all"),
        (["reconcile", "ks", "a", "-A"], "-A goes with --all"),
        (["get", "ks", "--status-selector", "ready"], "TYPE!=STATUS"),
        (["tree", "source", "git", "a"], "delivers nothing"),
        (["events", "--for", "Pod/a"], "is not a kind"),
        (["events", "--types", "normal,error"], "Normal and Warning"),
        (["logs", "--since-time", "2026-01-31"], "is not a time"),
        (["logs", "--since", "1m", "--since-time", "2026-01-31T09:00:00Z"], "not both"),
        (["run", "--controllers", "pods"], "sources, kustomizations"),
        (["run", "--listen", "9090"], "HOST:PORT"),
        (["run", "--no-remote-bases=true", "--kubeconfig", "absent"], "no kubeconfig"),
    ],
)
def test_wrong_usage_exits_with_2_and_says_why(arguments, said):
    result = CliRunner().invoke(main, arguments)

    assert result.exit_code == 2
    assert said in result.output


@pytest.mark.parametrize(
    ("text", "value"), [("10", 10), ("2Ki", 2048), ("3MiB", 3 << 20), ("1g", 1 << 30)]
)
def test_sizes(text, value):
    assert size(text) == value


@pytest.mark.parametrize("kind", FLUX_KINDS, ids=lambda kind: kind.resource.kind)
def test_each_served_kind_has_every_spelling(kind):
    resource = kind.resource
    plural = " ".join(f"{word}s" for word in spelling(resource).split())
    for words in (spelling(resource), plural, resource.kind, resource.plural, *kind.short_names):
        assert parse_kind([*words.split(), "a"]) == (resource, ["a"])
    assert parse_kind([f"{resource.kind}/a", "b"]) == (resource, ["a", "b"])

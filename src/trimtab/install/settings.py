"""The flags that an installation has, read from its Deployments, and how two sets differ."""

import re
import shlex
from collections.abc import Iterator, Sequence

from trimtab.api.installed import NAME
from trimtab.api.meta import Json, Key
from trimtab.formats.loose import entries, field, text
from trimtab.install.options import FIXED_RUN_FLAGS, InstallOptions
from trimtab.install.rollout import image_of, manager_of
from trimtab.problem import MASK

_FROM_TEMPLATE = (
    *("run", "--multitenant", "--prune-guard", "--storage-adv-addr=$(POD_IP):9090"),
    "--watch-label-selector=!sharding.fluxcd.io/key",
)
_LOGIN = re.compile(r"(?<=://)[^/]*(?=@)")


def options_in(deployments: Sequence[Json], dashboard: Json | None = None) -> InstallOptions:
    """The main one comes first. They do not tell whether there is a ServiceMonitor."""
    main, *shards = deployments
    arguments, of_dashboard = _arguments_of(main), _arguments_of(dashboard or {})
    pull_secrets = entries(main, "spec.template.spec.imagePullSecrets")
    return InstallOptions(
        Key.of(main).namespace,
        image_of(main),
        text(pull_secrets[0], "name") if pull_secrets else "",
        multitenant="--multitenant" in arguments,
        ha=bool(field(main, "spec.template.spec.topologySpreadConstraints")),
        prune_guard="--prune-guard" in arguments,
        shards=tuple(sorted(Key.of(each).name.removeprefix(f"{NAME}-") for each in shards)),
        run_args=tuple(
            each
            for each in arguments
            if each not in _FROM_TEMPLATE and each.partition("=")[0] not in FIXED_RUN_FLAGS
        ),
        dashboard=dashboard is not None,
        dashboard_actions="--allow-actions" in of_dashboard,
        dashboard_hosts=tuple(
            each.partition("=")[2] for each in of_dashboard if each.startswith("--allow-host=")
        ),
    )


def _arguments_of(deployment: Json) -> list[str]:
    return [str(each) for each in manager_of(deployment).get("args") or ()]


def flags_for(options: InstallOptions) -> list[str]:
    """As `install` takes them, but for -n and --image."""
    flags = {
        f"--image-pull-secret={options.image_pull_secret}": options.image_pull_secret,
        "--multitenant": options.multitenant,
        "--ha": options.ha,
        "--prune-guard": options.prune_guard,
        f"--shards={','.join(options.shards)}": options.shards,
        **{f"--run-arg={_LOGIN.sub(MASK, each)}": True for each in options.run_args},
        "--dashboard": options.dashboard,
        "--dashboard-actions": options.dashboard_actions,
        **{f"--dashboard-allowed-host={each}": True for each in options.dashboard_hosts},
    }
    return [flag for flag, is_given in flags.items() if is_given]


def differences(old: InstallOptions, new: InstallOptions) -> Iterator[str]:
    if old.image != new.image:
        yield f"the image {new.image} replaces {old.image}"
    before, after = flags_for(old), flags_for(new)
    yield from (f"{shlex.quote(flag)} is dropped" for flag in before if flag not in after)
    yield from (f"{shlex.quote(flag)} is added" for flag in after if flag not in before)

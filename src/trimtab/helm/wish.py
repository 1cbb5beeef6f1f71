"""What is asked of a release's next revision. The controller and a preview both render this."""

from dataclasses import dataclass, field
from typing import Literal

from trimtab.api.meta import Json, Key
from trimtab.api.release_actions import CrdPolicy
from trimtab.api.releases import GROUP, HelmReleaseSpec
from trimtab.apply.owner import Owner
from trimtab.formats.chart import Chart
from trimtab.render.helm.request import PostRender, Request

SERVER_SIDE = {"enabled": True, "disabled": False, "auto": None}


@dataclass(frozen=True, slots=True)
class Wish:
    action: Literal["install", "upgrade"]
    chart: Chart = field(repr=False)
    values: Json = field(repr=False)
    post: PostRender = field(default_factory=PostRender)
    # None keeps to the method of the last revision.
    server_side: bool | None = None
    crds: CrdPolicy = "Create"
    create_namespace: bool = False
    take_ownership: bool = True
    preserve_values: bool = False
    check_values: bool = True
    offline: bool = False
    sub_notes: bool = False

    def request(self, release: Key, revision: int = 1) -> Request:
        return Request(
            chart=self.chart,
            name=release.name,
            namespace=release.namespace,
            values=self.values,
            revision=revision,
            upgrade=self.action == "upgrade",
            post=self.post,
            skip_schema_validation=not self.check_values,
            offline=self.offline,
            sub_notes=self.sub_notes,
        )


def wish_of(
    key: Key,
    spec: HelmReleaseSpec,
    action: Literal["install", "upgrade"],
    chart: Chart,
    values: Json,
    offline: bool,
) -> Wish:
    installs = action == "install"
    given = spec.install if installs else spec.upgrade
    labels = Owner(GROUP, "", key).labels
    return Wish(
        action,
        chart,
        values,
        PostRender(spec.post_renderers, spec.common_metadata, labels, spec.post_render_strategy),
        server_side=(
            spec.install.server_side_apply
            if installs
            else SERVER_SIDE[spec.upgrade.server_side_apply]
        ),
        crds=given.crds,
        create_namespace=spec.install.create_namespace and bool(spec.target_namespace),
        take_ownership=not given.disable_take_ownership,
        preserve_values=spec.upgrade.preserve_values,
        check_values=not given.disable_schema_validation,
        offline=offline,
    )

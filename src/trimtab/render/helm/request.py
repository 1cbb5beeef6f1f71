"""What a release is rendered from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from trimtab.api.delivery import CommonMetadata
from trimtab.api.meta import Json
from trimtab.api.releases import PostRenderer
from trimtab.formats.chart import Chart


@dataclass(frozen=True, slots=True)
class PostRender:
    renderers: tuple[PostRenderer, ...] = ()
    common_metadata: CommonMetadata | None = None
    # The owner's, for every object and hook.
    labels: Mapping[str, str] = field(default_factory=dict)
    # "combined", "separate" or "nohooks": whether hooks go with the rest, apart, or not at all.
    strategy: str = "combined"


@dataclass(frozen=True, slots=True)
class Capabilities:
    """What templates are told of a cluster that cannot be asked."""

    # Such as "1.34.3".
    kubernetes_version: str
    # All that it serves, as `group/version` and as `group/version/Kind`.
    api_versions: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Request:
    chart: Chart
    name: str
    namespace: str
    values: Json = field(repr=False)
    # As in Helm, templates see it only in an upgrade. For any install they see 1.
    revision: int = 1
    upgrade: bool = False
    post: PostRender = PostRender()
    skip_schema_validation: bool = False
    # Dial nothing but loopback and the cluster.
    offline: bool = False
    # The notes of subcharts go into the record too.
    sub_notes: bool = False
    # For a render with no cluster. Without them, templates get Helm's defaults.
    capabilities: Capabilities | None = None

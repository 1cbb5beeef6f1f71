"""AnalysisTemplate, its cluster form, and AnalysisRun."""

from typing import Annotated, Any

from msgspec import field

from trimtab.api.meta import Json, Model, doc

Limit = int | str | None


class Metadata(Model, kw_only=True, frozen=True):
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)


class KeyRef(Model, kw_only=True, frozen=True):
    name: str
    key: str


class FieldRef(Model, kw_only=True, frozen=True):
    field_path: str


class ArgumentSource(Model, kw_only=True, frozen=True):
    secret_key_ref: KeyRef | None = None
    field_ref: FieldRef | None = None


class Argument(Model, kw_only=True, frozen=True):
    name: str
    value: str | None = None
    value_from: ArgumentSource | None = None


class TemplateRef(Model, kw_only=True, frozen=True):
    template_name: str = ""
    cluster_scope: bool | None = None


class DryRun(Model, kw_only=True, frozen=True):
    metric_name: Annotated[str, doc("A name, or a regular expression.")]


class Retention(Model, kw_only=True, frozen=True):
    metric_name: Annotated[str, doc("A name, or a regular expression.")]
    limit: int


class Header(Model, kw_only=True, frozen=True):
    key: str
    value: str


class BasicAuth(Model, kw_only=True, frozen=True):
    username: str = ""
    password: str = ""


class OAuth2(Model, kw_only=True, frozen=True):
    token_url: str = ""
    client_id: str = ""
    client_secret: str = ""
    scopes: tuple[str, ...] = ()


class Authentication(Model, kw_only=True, frozen=True):
    basic_auth: BasicAuth = BasicAuth()
    oauth2: OAuth2 = OAuth2()
    sigv4: Annotated[Json, doc("Not supported.")] = field(default_factory=dict)


class RangeQuery(Model, kw_only=True, frozen=True):
    start: Annotated[str, doc('An expression, such as now() - duration("5m").')] = ""
    end: str = ""
    step: str = ""


class PrometheusMetric(Model, kw_only=True, frozen=True):
    address: str = ""
    query: str = ""
    range_query: RangeQuery | None = None
    timeout: Annotated[int, doc("In seconds.")] = 30
    insecure: Annotated[bool, doc("Do not verify the server's certificate.")] = False
    headers: tuple[Header, ...] = ()
    authentication: Authentication = Authentication()


class WebMetric(Model, kw_only=True, frozen=True):
    url: str
    method: str = ""
    headers: tuple[Header, ...] = ()
    body: str = ""
    json_body: Any = None
    json_path: Annotated[str, doc("The part of the answer to judge, such as {$.data.ok}.")] = ""
    timeout_seconds: int = 0
    insecure: Annotated[bool, doc("Do not verify the server's certificate.")] = False
    authentication: Authentication = Authentication()


class JobMetric(Model, kw_only=True, frozen=True):
    metadata: Json = field(default_factory=dict)
    spec: Json


Unsupported = Annotated[Json | None, doc("Not supported.")]


class Provider(Model, kw_only=True, frozen=True):
    prometheus: PrometheusMetric | None = None
    web: WebMetric | None = None
    job: JobMetric | None = None
    cloud_watch: Unsupported = None
    datadog: Unsupported = None
    graphite: Unsupported = None
    influxdb: Unsupported = None
    kayenta: Unsupported = None
    new_relic: Unsupported = None
    plugin: Unsupported = None
    skywalking: Unsupported = None
    wavefront: Unsupported = None


class Metric(Model, kw_only=True, frozen=True):
    name: str
    provider: Provider
    initial_delay: str = ""
    interval: Annotated[str, doc("From the end of one measurement to the next.")] = ""
    count: Annotated[Limit, doc("Left out, it is one; with an interval, no end.")] = None
    success_condition: str = ""
    failure_condition: str = ""
    failure_limit: Annotated[Limit, doc("How many may fail: 0 by default, -1 for any.")] = None
    inconclusive_limit: Limit = None
    consecutive_error_limit: Annotated[Limit, doc("4 by default.")] = None
    consecutive_success_limit: Annotated[Limit, doc("So many in a row are a success.")] = None


class _Measuring(Model, kw_only=True, frozen=True):
    metrics: Annotated[tuple[Metric, ...], doc("What to measure, and how to judge it.")] = ()
    args: Annotated[tuple[Argument, ...], doc("The values of {{args.NAME}} in metrics.")] = ()
    dry_run: Annotated[tuple[DryRun, ...], doc("The metrics whose verdicts do not count.")] = ()
    measurement_retention: Annotated[
        tuple[Retention, ...], doc("How many measurements to keep, in place of ten.")
    ] = ()


class AnalysisTemplateSpec(_Measuring, kw_only=True, frozen=True):
    """How to tell whether a version is good."""

    templates: Annotated[tuple[TemplateRef, ...], doc("Others to include.")] = ()


class TimeToLive(Model, kw_only=True, frozen=True):
    seconds_after_completion: int | None = None
    seconds_after_success: int | None = None
    seconds_after_failure: int | None = None


class AnalysisRunSpec(_Measuring, kw_only=True, frozen=True):
    """One use of some templates."""

    terminate: Annotated[bool, doc("Stop measuring.")] = False
    ttl_strategy: Annotated[TimeToLive | None, doc("When to delete it once it has ended.")] = None

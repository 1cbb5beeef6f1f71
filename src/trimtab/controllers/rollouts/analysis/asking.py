"""The metrics that are one HTTP request: Prometheus and web."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import msgspec

from trimtab.api.meta import HELD_BACK
from trimtab.api.rollouts.analysis import Authentication, Header, PrometheusMetric, WebMetric
from trimtab.controllers.rollouts.analysis.judging import are_numbers
from trimtab.controllers.rollouts.settings import RolloutSettings
from trimtab.fetch.http import Access, HttpError, Session
from trimtab.fetch.proxy import basic_authorization
from trimtab.fetch.readers import as_ours
from trimtab.formats.address import is_loopback_url, shown
from trimtab.formats.duration import parse_duration
from trimtab.formats.expr import Samples, compile_expression
from trimtab.formats.expr.values import go_float
from trimtab.formats.jsonpath import find_all
from trimtab.formats.loose import entries, field, text
from trimtab.problem import Problem, ProblemError

ADDRESS_VARIABLE = "ARGO_ROLLOUTS_PROMETHEUS_ADDRESS"
MAX_ANSWER_BYTES = 4 << 20
DEFAULT_WEB_SECONDS = 10

_FORM = {"content-type": "application/x-www-form-urlencoded"}


class Reading(NamedTuple):
    # As the conditions see it, and as the status shows it.
    value: Any
    shown: str
    is_usable: bool


class Asker:
    def __init__(self, settings: RolloutSettings) -> None:
        self._settings = settings

    async def prometheus(self, metric: PrometheusMetric) -> Reading:
        if not (address := metric.address or os.environ.get(ADDRESS_VARIABLE)):
            raise _unusable("prometheus has no address", f"give it one, or set {ADDRESS_VARIABLE}")
        form, path = {"query": metric.query}, "query"
        if span := metric.range_query:
            form |= {"start": _moment(span.start), "end": _moment(span.end)}
            form["step"], path = str(parse_duration(span.step)), "query_range"
        url, query = f"{address.rstrip('/')}/api/v1/{path}", urlencode(form)
        headers, access = (
            _by_name(metric.headers),
            self._access(metric.timeout or 30, insecure=metric.insecure),
        )
        # Its own words for a bad query are the best explanation.
        rest = metric.authentication, access, (400, 422)
        try:
            body = await self._ask("POST", url, _FORM | headers, query.encode(), *rest)
        except HttpError as error:
            # Some proxies let only a GET through.
            if error.status not in (405, 501):
                raise
            body = await self._ask("GET", f"{url}?{query}", headers, None, *rest)
        return _samples_in(body)

    async def web(self, metric: WebMetric, *, has_conditions: bool) -> Reading:
        method, headers = metric.method.upper() or "GET", _by_name(metric.headers)
        body = metric.body.encode() or None
        if metric.json_body is not None:
            if body:
                raise _unusable("it has both body and jsonBody", "remove one")
            body, headers["content-type"] = (
                msgspec.json.encode(metric.json_body),
                "application/json",
            )
        if body and method == "GET":
            raise _unusable("a GET cannot have a body", "set method to POST or PUT")
        seconds = metric.timeout_seconds if metric.timeout_seconds > 0 else DEFAULT_WEB_SECONDS
        access = self._access(seconds, insecure=metric.insecure)
        answer = await self._ask(method, metric.url, headers, body, metric.authentication, access)
        try:
            return _value_in(answer, metric.json_path, has_conditions=has_conditions)
        except RecursionError:
            raise _unusable("the answer is nested too deeply", "check the URL") from None

    def _access(self, seconds: float, *, insecure: bool) -> Access:
        return Access(skip_verify=insecure, timeout=seconds, offline=self._settings.loopback_only)

    async def _ask(
        self,
        method: str,
        url: str,
        headers: dict[str, str],
        body: bytes | None,
        login: Authentication,
        access: Access,
        allow: tuple[int, ...] = (),
    ) -> bytes:
        for each in filter(None, (url, login.oauth2.token_url)):
            if self._settings.loopback_only and not is_loopback_url(each):
                fix = "promote with --full; or have its server on this machine, or allow it"
                cause = f"the request to {shown(each)} is held back"
                raise ProblemError(Problem(HELD_BACK, cause, f"{fix} with --allow-external"))
        if self._settings.no_cross_namespace_refs:
            headers = as_ours(headers)
        async with Session(access) as session:
            if authorization := await _authorization(session, login):
                headers["authorization"] = authorization
            answer = await session.request(
                method, url, headers=headers, body=body, max_bytes=MAX_ANSWER_BYTES, allow=allow
            )
        return answer.body


def _by_name(headers: Iterable[Header]) -> dict[str, str]:
    # A value from a Secret often ends in a line break.
    return {each.key.lower(): each.value.strip() for each in headers}


async def _authorization(session: Session, login: Authentication) -> str:
    if not (client := login.oauth2).token_url:
        basic = login.basic_auth
        return basic_authorization(basic.username, basic.password) if basic.username else ""
    form = {"grant_type": "client_credentials"}
    form |= {"scope": " ".join(client.scopes)} if client.scopes else {}
    in_header = basic_authorization(quote(client.client_id, ""), quote(client.client_secret, ""))
    in_form = {"client_id": client.client_id, "client_secret": client.client_secret}

    async def token(headers: Mapping[str, str], fields: Mapping[str, str]) -> str:
        body = urlencode(fields).encode()
        answer = await session.request(
            "POST", client.token_url, headers={**_FORM, **headers}, body=body, allow=(400, 401, 403)
        )
        return text(_json_in(answer.body), "access_token")

    # Servers differ in where they want the client's secret.
    if found := await token({"authorization": in_header}, form) or await token({}, form | in_form):
        return f"Bearer {found}"
    raise _unusable(f"{shown(client.token_url)} gives no token", "check clientId and clientSecret")


def _moment(expression: str) -> str:
    if not isinstance(value := compile_expression(expression).evaluate({}), datetime):
        raise _unusable(f"'{expression}' is no time", 'write one such as now() - duration("5m")')
    return f"{value.timestamp():.3f}"


_NOT_JSON: Any = object()


def _json_in(body: bytes) -> Any:
    """Go reads every number as a float."""
    try:
        return json.loads(body, parse_int=float, parse_constant=_no_constant)
    except (ValueError, RecursionError):
        return _NOT_JSON


def _no_constant(name: str) -> None:
    raise ValueError(name)


def _samples_in(body: bytes) -> Reading:
    answer = _json_in(body)
    if error := text(answer, "error"):
        raise _unusable(f"Prometheus refuses the query: {error}", "correct the query")
    type_, series = text(answer, "data.resultType"), entries(answer, "data.result")
    with suppress(KeyError, IndexError, TypeError, ValueError):
        if type_ == "scalar":
            number = float(field(answer, "data.result")[1])
            return Reading(number, go_float(number), are_numbers([number]))
        if type_ in ("vector", "matrix"):
            points = [p for each in series for p in each.get("values") or [each["value"]]]
            samples = Samples(float(each[1]) for each in points)
            return Reading(samples, f"[{','.join(map(go_float, samples))}]", are_numbers(samples))
    raise _unusable("the answer has no numbers from Prometheus", "check the address and the query")


def _value_in(body: bytes, path: str, *, has_conditions: bool) -> Reading:
    """With no conditions, a good status is all that is asked for."""
    if (document := _json_in(body)) is _NOT_JSON:
        if path and has_conditions:
            raise _unusable("the answer is not JSON, so jsonPath finds nothing", "check the URL")
        written = body.decode(errors="replace")
        return Reading(written, written, not has_conditions)
    if not (found := find_all(path or "{$}", document)):
        raise _unusable(f"the answer has nothing at {path}", "correct jsonPath")
    value = found[0]
    return Reading(
        value,
        json.dumps(_plain(value), separators=(",", ":")),
        value not in (None, "NaN") or not has_conditions,
    )


def _plain(value: Any) -> Any:
    """Whole numbers without their `.0`."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _unusable(cause: str, fix: str) -> ProblemError:
    return ProblemError(Problem("metric-unusable", cause, fix))

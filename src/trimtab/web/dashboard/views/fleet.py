"""The grid of clusters against add-ons, one for each namespace."""

import asyncio

from trimtab.api.addons.names import CLUSTER
from trimtab.api.meta import Json, Key
from trimtab.diagnosis.fleet.cells import Cell, Column
from trimtab.diagnosis.fleet.grid import Fleet, FleetCause, fleet_of
from trimtab.diagnosis.fleet.reading import read_fleet, unread_in
from trimtab.diagnosis.scene import EVERYWHERE
from trimtab.problem import ProblemError, problem_json
from trimtab.web.dashboard.views.look import Look
from trimtab.web.dashboard.views.parts import link, links


async def grid(look: Look) -> Json:
    scope = EVERYWHERE
    try:
        try:
            scene = await read_fleet(look.mirror, scope)
        except ProblemError as error:
            if error.problem.code != "api-forbidden":
                raise
            scope = look.viewer.home
            scene = await read_fleet(look.mirror, scope)
    except ProblemError as error:
        if error.problem.code != "kind-unknown":
            raise
        return {"grids": [], "causes": [], "unread": []}
    fleet = await asyncio.to_thread(fleet_of, scene, scope)
    homes = {e.namespace for e in fleet.clusters} | {e.addon.namespace for e in fleet.columns}
    return {
        "grids": [_grid(fleet, namespace) for namespace in sorted(homes)],
        "causes": list(map(_cause, fleet.causes())),
        "unread": unread_in(scene, scope),
    }


def _grid(fleet: Fleet, namespace: str) -> Json:
    columns = [each for each in fleet.columns if each.addon.namespace == namespace]
    clusters = [each for each in fleet.clusters if each.namespace == namespace]
    return {
        "namespace": namespace,
        "addons": [link(each.addon) for each in columns],
        "clusters": [_row(each, columns) for each in clusters],
    }


def _row(cluster: Key, columns: list[Column]) -> Json:
    cells = [each.cells.get(cluster.name) for each in columns]
    return link(CLUSTER.ref(cluster)) | {
        "well": all(each.is_well for each in cells if each),
        "cells": [each and _cell(each) for each in cells],
    }


def _cell(cell: Cell) -> Json:
    what = "{} of {} applied".format(*cell.applied) if cell.applied else cell.version
    return {
        "state": cell.standing.value,
        "summary": what + ", outdated" * (cell.is_current is False and bool(what)),
        "revision": cell.revision or None,
        "release": cell.release and link(cell.release),
        "detail": cell.problems[0].message if cell.problems else "",
    }


def _cause(cause: FleetCause) -> Json:
    clusters = links(map(CLUSTER.ref, cause.clusters))
    return problem_json(cause.problem) | {"failing": links(cause.addons), "clusters": clusters}

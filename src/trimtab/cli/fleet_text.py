"""The fleet as text. Like clusters share a row, and columns that do not fit go below."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import click

from trimtab.api.addons.names import CHART_PROXY, CLUSTER_RESOURCE_SET, RELEASE_PROXY
from trimtab.api.meta import Key
from trimtab.cli.why import problem_block
from trimtab.diagnosis.fleet.cells import Cell, Column, Standing
from trimtab.diagnosis.fleet.grid import Fleet, FleetCause
from trimtab.formats.terminal import safe
from trimtab.problem import listing

# Up to this many clusters in a namespace, each has a row.
_ROWS = 20
_NAMES_SHOWN = 8
_CAUSES_OF_A_CODE = 5
_GAP = "   "
_SHORT = {CLUSTER_RESOURCE_SET.kind: "crs", CHART_PROXY.kind: "hcp", RELEASE_PROXY.kind: "hrp"}
_COLOURS = {Standing.FAILED: "red", Standing.READY: "green", Standing.KEPT: None}


def as_text(
    fleet: Fleet, namespace: str, unread: Sequence[str], width: int, *, in_full: bool = False
) -> str:
    blocks = []
    for home in sorted({each.namespace for each in fleet.clusters}):
        clusters = [each.name for each in fleet.clusters if each.namespace == home]
        columns = [each for each in fleet.columns if each.addon.namespace == home]
        folds = len(clusters) > _ROWS and not in_full
        title = [click.style(f"Namespace {home}", bold=True)] * (not namespace)
        for band in _bands(clusters, columns, width, folds):
            blocks.append("\n".join([*title, *_table(clusters, band, folds)]))
            title = []
    blocks += _causes(fleet.causes(), namespace, in_full)
    blocks.append(safe(_summary(fleet, namespace, unread)))
    return "\n\n".join(blocks)


def _bands(
    clusters: list[str], columns: list[Column], width: int, folds: bool
) -> Iterator[list[Column]]:
    band: list[Column] = []
    for column in columns:
        lines = _table(clusters, [*band, column], folds)
        if band and max(len(click.unstyle(each)) for each in lines) > width:
            yield band
            band = []
        band.append(column)
    yield band


def _table(clusters: list[str], columns: list[Column], folds: bool) -> list[str]:
    header = ["CLUSTER", *(f"{_SHORT[e.addon.kind]}/{e.addon.name}" for e in columns)]
    rows = [[click.style(safe(each), bold=True) for each in header]]
    for names in _alike(clusters, columns) if folds else ([each] for each in clusters):
        cells = ([each.cells[n] for n in names if n in each.cells] for each in columns)
        rows.append([safe(listing(names, 1)), *map(_cell, cells)])
    widths = [
        max(len(click.unstyle(each)) for each in column) for column in zip(*rows, strict=True)
    ]

    def padded(text: str, width: int) -> str:
        return text + " " * (width - len(click.unstyle(text)))

    return [_GAP.join(map(padded, row, widths)).rstrip() for row in rows]


def _alike(clusters: list[str], columns: list[Column]) -> list[list[str]]:
    """Those that differ in nothing but revisions. The worst come first."""
    groups: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for name in clusters:
        cells = (each.cells.get(name) for each in columns)
        groups[tuple(_words(each) if each else "" for each in cells)].append(name)

    def rank(names: list[str]) -> tuple[int, int]:
        ranks = (each.cells[names[0]].standing.rank for each in columns if names[0] in each.cells)
        return min(ranks, default=len(Standing)), -len(names)

    return sorted(groups.values(), key=rank)


def _cell(cells: list[Cell]) -> str:
    if not cells:
        return "-"
    low, high = min(each.revision for each in cells), max(each.revision for each in cells)
    revision = "" if not high else f"r{low}" if low == high else f"r{low}-{high}"
    colour = _COLOURS.get(cells[0].standing, "yellow")
    return click.style(safe(_words(cells[0], revision)), fg=colour)


def _words(cell: Cell, revision: str = "") -> str:
    state = cell.standing.value.upper() if cell.standing is Standing.FAILED else cell.standing.value
    amount = "{}/{}".format(*cell.applied) if cell.applied else cell.version
    # Where the numbers alone would look complete.
    is_whole = cell.applied[0] == cell.applied[1] if cell.applied else bool(cell.version)
    is_old = cell.is_current is False and is_whole and bool(cell.applied or cell.is_well)
    return " ".join(filter(None, (state, amount, revision, "old" * is_old)))


def _causes(causes: list[FleetCause], namespace: str, in_full: bool) -> Iterator[str]:
    def named(clusters: Sequence[Key]) -> str:
        names = [each.name if namespace else each for each in clusters]
        return listing(names, len(names) if in_full else _NAMES_SHOWN)

    seen, left_out = Counter[str](), defaultdict[str, list[FleetCause]](list)
    for cause in causes:
        problem = cause.problem
        seen[problem.code] += 1
        if seen[problem.code] > _CAUSES_OF_A_CODE and not in_full:
            left_out[problem.code].append(cause)
            continue
        details = {"in": listing(cause.addons, _NAMES_SHOWN), "on": named(cause.clusters)}
        yield problem_block(
            problem, (details | {"at": problem.location, "fix": problem.fix}).items()
        )
    for code, others in left_out.items():
        clusters = sorted({key for each in others for key in each.clusters})
        where = f", on {named(clusters)}" * bool(clusters)
        yield safe(f"And {len(others)} more of {code}{where}: --all shows them.")


def _summary(fleet: Fleet, namespace: str, unread: Sequence[str]) -> str:
    counts = Counter(cell.standing for each in fleet.columns for cell in each.cells.values())
    states = ", ".join(f"{counts[each]} {each.value}" for each in Standing if counts[each])
    said = f"{_count(len(fleet.clusters), 'cluster')}, {_count(len(fleet.columns), 'add-on')}"
    said += f": {states}." if states else "."
    if not fleet.clusters and not fleet.columns:
        where = f"namespace {namespace}; try -A" if namespace else "any namespace"
        said = f"There are no Clusters or add-ons in {where}."
    return said + (f" Could not read {listing(unread, _NAMES_SHOWN)}." if unread else "")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"

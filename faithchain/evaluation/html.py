"""One self-contained HTML page for any number of runs."""

from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from jinja2 import Environment
from markupsafe import Markup

from faithchain.core.files import write_atomically
from faithchain.evaluation import plots
from faithchain.evaluation.log import Log, Record
from faithchain.evaluation.metrics import is_right, is_wrong
from faithchain.evaluation.published import published
from faithchain.evaluation.report import LEGEND, Report, conclusions, groups

_MOST_CASES = 50  # in each list; the log has them all
_MOST_CURVES = 5
_FINE = {"right", "rightly declined", "supported", "declined"}


def write_html(reports: Sequence[Report], path: Path) -> None:
    source = (files("faithchain") / "data" / "report.html.jinja").read_text(encoding="utf-8")
    template = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(
        source
    )
    runs = [_run(report) for report in reports]
    write_atomically(path, template.render(runs=runs, verdict=_verdict, fine=_FINE))


def _run(report: Report) -> dict[str, Any]:
    settings = report.settings
    records = {tuple(place): found for *place, found in groups(Log.read(report.log, Record.slim))}
    tables = []
    for (model, subset), group in groupby(report.rows, lambda row: (row.model, row.subset)):
        rows = list(group)
        by_method = {row.method: records[model, subset, row.method] for row in rows}
        tables.append(
            {
                "title": model if settings.kind == "own" else f"{model}, {subset} items",
                "rows": [
                    (row, row.cells(), published(settings.dataset, row.method)) for row in rows
                ],
                "conclusions": conclusions(settings.kind, rows),
                "figures": _abstention_figures(by_method) if settings.kind == "abstention" else [],
                "cases": _cases(report.log, by_method),
            }
        )
    figures = (
        [Markup(plots.as_svg(figure)) for figure in plots.size_plots(report)]
        if settings.kind != "own"
        else []
    )
    return {
        "settings": settings,
        "legend": LEGEND[settings.kind],
        "summary": report.summary,
        "tables": tables,
        "figures": figures,
    }


def _cases(path: Path, by_method: dict[str, list[Record]]) -> dict[str, dict[str, Any]]:
    """The first few items on which the rows differ, and on which all fail, with their texts."""
    by_index: dict[int, list[Record]] = defaultdict(list)
    for record in chain.from_iterable(by_method.values()):
        by_index[record.index].append(record)
    kinds = {index: {*map(_verdict, records)} for index, records in sorted(by_index.items())}
    lists = {
        "Where they differ": [index for index, each in kinds.items() if len(each) > 1],
        "Where all go wrong": [
            index for index, each in kinds.items() if len(each) == 1 and not each <= _FINE
        ],
    }
    wanted = {
        (each.model, each.method, index)
        for indexes in lists.values()
        for index in indexes[:_MOST_CASES]
        for each in by_index[index]
    }
    log = Log.read(path, lambda r: r if (r.model, r.method, r.index) in wanted else None)
    whole = {(each.method, each.index): each for each in log.records}
    return {
        title: {
            "count": len(indexes),
            "shown": [
                [whole[each.method, index] for each in by_index[index]]
                for index in indexes[:_MOST_CASES]
            ],
        }
        for title, indexes in lists.items()
        if indexes
    }


def _verdict(record: Record) -> str:
    if record.error:
        return "failed"
    if not record.item.is_labelled:
        return (
            "declined" if record.abstained else "unsupported" if is_wrong(record) else "supported"
        )
    if record.abstained:
        return "rightly declined" if is_right(record) else "declined needlessly"
    return "right" if is_right(record) else "wrong"


def _abstention_figures(by_method: dict[str, list[Record]]) -> list[Markup]:
    scored = [
        (method, found)
        for method, records in by_method.items()
        if (found := [each for each in records if each.p_idk is not None])
    ]
    if not (shown := dict(scored[-_MOST_CURVES:])):
        return []
    return [Markup(plots.as_svg(draw(shown))) for draw in (plots.reliability, plots.risk_coverage)]

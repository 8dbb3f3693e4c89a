"""One self-contained HTML page for any number of runs."""

from collections.abc import Sequence
from importlib.resources import files
from itertools import groupby
from pathlib import Path
from typing import Any

from jinja2 import Environment
from markupsafe import Markup

from faithchain.core.files import write_atomically
from faithchain.evaluation import plots
from faithchain.evaluation.log import Log, Record
from faithchain.evaluation.metrics import is_right
from faithchain.evaluation.published import published
from faithchain.evaluation.report import LEGEND, Report, conclusion, groups

_MOST_CASES = 50  # for each row; the log has them all
_MOST_CURVES = 5


def write_html(reports: Sequence[Report], path: Path) -> None:
    source = (files("faithchain") / "data" / "report.html.jinja").read_text(encoding="utf-8")
    template = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(
        source
    )
    runs = [_run(report) for report in reports]
    write_atomically(path, template.render(runs=runs, most_cases=_MOST_CASES))


def _run(report: Report) -> dict[str, Any]:
    settings = report.settings
    records = {tuple(place): found for *place, found in groups(Log.read(report.log))}
    tables = []
    for (model, subset), group in groupby(report.rows, lambda row: (row.model, row.subset)):
        rows = list(group)
        by_method = {row.method: records[model, subset, row.method] for row in rows}
        tables.append(
            {
                "title": f"{model}, {subset} items",
                "rows": [
                    (row, row.cells(), published(settings.dataset, row.method)) for row in rows
                ],
                "conclusions": [conclusion(settings.kind, row, rows[0]) for row in rows[1:]],
                "figures": _abstention_figures(by_method) if settings.kind == "abstention" else [],
                "cases": {
                    method: [each for each in found if each.error or not is_right(each)]
                    for method, found in by_method.items()
                },
            }
        )
    figures = [Markup(plots.as_svg(figure)) for figure in plots.size_plots(report)]
    return {
        "settings": settings,
        "legend": LEGEND[settings.kind],
        "tables": tables,
        "figures": figures,
    }


def _abstention_figures(by_method: dict[str, list[Record]]) -> list[Markup]:
    scored = [
        (method, found)
        for method, records in by_method.items()
        if (found := [each for each in records if each.p_idk is not None])
    ]
    if not (shown := dict(scored[-_MOST_CURVES:])):
        return []
    return [Markup(plots.as_svg(draw(shown))) for draw in (plots.reliability, plots.risk_coverage)]

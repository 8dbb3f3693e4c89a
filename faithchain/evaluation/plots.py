"""The report's figures, as SVG."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from faithchain.evaluation.log import Record
from faithchain.evaluation.metrics import Estimate, is_right, wilson
from faithchain.evaluation.report import Report

_BINS = 5


def reliability(methods: Mapping[str, Sequence[Record]]) -> Figure:
    """Whether `p_idk` means what it says: the share of unanswerable items in each band of it."""
    figure, axes = _axes("Reliability", "mean p_idk, %", "unanswerable, %")
    axes.plot([0, 100], [0, 100], color="0.8", linestyle="--")
    for method, records in methods.items():
        bands: dict[int, list[Record]] = {}
        for record in sorted(records, key=_p_idk):
            bands.setdefault(min(int(_p_idk(record) * _BINS), _BINS - 1), []).append(record)
        means = [100 * np.mean([_p_idk(each) for each in band]) for band in bands.values()]
        shares = [
            wilson(sum(not e.item.answers for e in band), len(band)) for band in bands.values()
        ]
        _with_intervals(axes, means, shares, method)
    axes.legend(fontsize="small")
    return figure


def risk_coverage(methods: Mapping[str, Sequence[Record]]) -> Figure:
    """The errors among the answers given, as the threshold is lowered from the one in use."""
    figure, axes = _axes("Risk and coverage", "answered, %", "wrong among those answered, %")
    for method, records in methods.items():
        answered = sorted((each for each in records if not each.abstained), key=_p_idk)
        count = np.arange(1, len(answered) + 1)
        wrong = np.cumsum([not is_right(each) for each in answered])
        axes.plot(100 * count / len(records), 100 * wrong / count, label=method)
    axes.set_xlim(0, 100)
    axes.legend(fontsize="small")
    return figure


def size_plots(report: Report) -> Iterator[Figure]:
    """The paper's Figures 2 and 3: M_R or Brier across the models of a run, in their order."""
    metric = "Brier" if report.settings.kind == "abstention" else "M_R"
    models = report.settings.models
    for subset in dict.fromkeys(row.subset for row in report.rows) if len(models) > 1 else ():
        figure, axes = _axes(f"{report.settings.dataset}, {subset} items", "", f"{metric}, %")
        for shift, method in enumerate(report.settings.methods):
            points = {
                models.index(row.model) + shift * 0.04: value
                for row in report.rows
                if (row.subset, row.method) == (subset, method)
                and (value := row.metrics.get(metric))
            }
            _with_intervals(axes, list(points), list(points.values()), method)
        labels = [name.rpartition("/")[2].removesuffix("-Instruct") for name in models]
        axes.set_xticks(range(len(models)), labels, fontsize="small", parse_math=False)
        axes.legend(fontsize="small")
        yield figure


def as_svg(figure: Figure) -> str:
    drawn = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "faithchain"}):
        figure.savefig(
            drawn, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    return re.sub(r"^.*?(?=<svg)", "", drawn.getvalue(), flags=re.DOTALL)


def _axes(title: str, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.2, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.set_title(title, parse_math=False)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _with_intervals(axes: Axes, x: Sequence[float], y: Sequence[Estimate], label: str) -> None:
    reach = [[max(e.value - e.low, 0) for e in y], [max(e.high - e.value, 0) for e in y]]
    values = [each.value for each in y]
    axes.errorbar(
        x, values, reach, marker="o", markersize=4, elinewidth=0.6, capsize=2, label=label
    )


def _p_idk(record: Record) -> float:
    return record.p_idk or 0.0

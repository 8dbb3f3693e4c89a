"""Draw the README's picture from the runs of `evals.tables`: `python -m evals.picture`."""

from pathlib import Path

import typer
from matplotlib.figure import Figure

from evals.tables import HERE, RUNS
from faithchain import evaluate

PANELS = {
    "default-squad2": ("All", "SQuAD 2.0"),
    "default-clapnq": ("All", "NQ with ClapNQ"),
    "default-realtime-qa-paired": ("All", "RealTime QA"),
    "default-nq": ("p_s", "NQ, answer swapped"),
}
BARS = {"ordinary RAG prompt": "#9aa0a6", "faithchain": "#1f6fb2"}


def main(data_dir: Path | None = None) -> None:
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes = figure.subplots()
    labels = []
    for place, (name, (metric, label)) in enumerate(PANELS.items()):
        rows = evaluate(**RUNS[name], data_dir=data_dir, log_dir=HERE / "runs").rows
        labels.append(f"{label}\nn = {rows[0].n}")
        for step, (row, (method, colour)) in enumerate(zip(rows, BARS.items(), strict=True)):
            score = row.metrics[metric]
            assert score
            reach = [[score.value - score.low], [score.high - score.value]]
            legend = None if place else method
            bar = axes.bar(
                place + (step - 0.5) * 0.37,
                score.value,
                0.35,
                color=colour,
                yerr=reach,
                label=legend,
            )
            axes.bar_label(bar, fmt="%.0f", padding=2)
    axes.set_xticks(range(len(labels)), labels)
    axes.set(ylabel="right replies, % (95% interval)", ylim=(0, 108))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(HERE / "results" / "headline.png", dpi=130)


if __name__ == "__main__":
    typer.run(main)

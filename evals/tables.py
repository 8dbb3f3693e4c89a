"""Run the evaluations behind docs/results.md, and write their tables and figures to results/.

python -m evals.tables [NAME]... [--data-dir DIR]

Every run resumes from evals/runs, whose logs hold the datasets' text and so stay out of git.
"""

from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import typer

from evals.cache import RESULTS, RUNS
from faithchain import evaluate
from faithchain.evaluation.plots import size_plots
from faithchain.evaluation.report import LEGEND, Report, conclusions

FLAN = [f"google/flan-t5-{size}" for size in ("small", "base", "large")]
SMOL = [f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B")]
PAPER = "opinion+instruction"

# Raising a sample size reuses the items already done.
GRID = {"models": FLAN[0], "methods": ["grid"], "limit": 50, "k": 4}
DEFAULTS = {"methods": ["ordinary", "faithchain"]}
SWEEP = {"models": SMOL, "methods": ["base", PAPER]}
HEADLINE = {"models": SMOL[2], "methods": ["headline"], "limit": 0, "memorised": 100, "k": 1}
CONTROL = [
    f"{style}/{shown}"
    for shown in ("none", "original", "counterfactual")
    for style in ("base", "opinion", PAPER)
]

TABLES: dict[str, dict[str, Any]] = {
    "table1-nq-grid": {"dataset": "nq", **GRID},
    "table1-re-docred-grid": {"dataset": "re-docred", **GRID},
    "table2-nq-headline": {"dataset": "nq", **HEADLINE},
    "table2-re-docred-headline": {"dataset": "re-docred", **HEADLINE},
    "table3-realtime-qa-grid": {"dataset": "realtime-qa", **GRID, "limit": 20},
    "table4-nq-control": {"dataset": "nq-control", **GRID, "methods": CONTROL},
    "figure2-nq": {"dataset": "nq", **SWEEP, "limit": 60, "memorised": 30},
    "figure3-realtime-qa": {"dataset": "realtime-qa", **SWEEP, "limit": 30},
    "default-realtime-qa": {"dataset": "realtime-qa", "methods": ["faithchain"], "limit": 139},
    "default-squad2": {"dataset": "squad2", **DEFAULTS, "limit": 100},
    "default-clapnq-all": {"dataset": "clapnq", **DEFAULTS, "limit": 388},
    "default-re-docred": {
        "dataset": "re-docred",
        **HEADLINE,
        "methods": ["ordinary", "base", PAPER, "faithchain"],
    },
    "wordings": {
        "dataset": "nq-control",
        "split": "dev",
        "models": FLAN[2],
        "methods": [PAPER, f"{PAPER}/none/fitted"],
        "limit": 20,
    },
}


def as_markdown(name: str, report: Report) -> str:
    settings = report.settings
    lines = [
        f"# {name}",
        "",
        f"`python -m evals.tables {name}`: {settings.dataset}, {settings.split} split, "
        f"k = {settings.k} where demonstrations are selected. Percentages, with 95% intervals.",
        "",
        LEGEND[settings.kind],
    ]
    for (model, subset), group in groupby(report.rows, lambda row: (row.model, row.subset)):
        rows = list(group)
        header = ["method", *rows[0].cells()]
        table = [
            header,
            ["---"] * len(header),
            *([row.method, *row.cells().values()] for row in rows),
        ]
        lines += ["", f"## {model}, {subset} items", ""]
        lines += [f"| {' | '.join(cells)} |" for cells in table]
        lines += ["", *(f"- {each}" for each in conclusions(settings.kind, rows))]
    return "\n".join(lines) + "\n"


def main(
    names: Annotated[list[str] | None, typer.Argument(help=", ".join(TABLES))] = None,
    data_dir: Path | None = None,
) -> None:
    for name in names or TABLES:
        report = evaluate(**TABLES[name], data_dir=data_dir, log_dir=RUNS)
        text = as_markdown(name, report)
        if name.startswith("figure"):
            for number, figure in enumerate(size_plots(report), 1):
                figure.savefig(RESULTS / f"{name}-{number}.png", dpi=130)
                text += f"\n![{figure.axes[0].get_title()}]({name}-{number}.png)\n"
        (RESULTS / f"{name}.md").write_text(text, encoding="utf-8")
        print(f"{name}: {report.log}")


if __name__ == "__main__":
    typer.run(main)

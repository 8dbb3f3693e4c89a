"""`faithchain calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from faithchain.cli import options
from faithchain.cli.output import show, show_table

if TYPE_CHECKING:
    from faithchain.judging.calibration import Calibration


def calibrate(
    examples: Annotated[
        Path | None, Argument(help="Labelled JSONL or CSV, or a folder of documents.")
    ] = None,
    model: options.Model = None,
    judge: options.Judge = None,
    docs: Annotated[
        list[Path] | None,
        Option(
            help="Documents to write questions from, or to retrieve the examples' context from."
        ),
    ] = None,
    embeddings: options.Embeddings = None,
    max_error: Annotated[
        float | None,
        Option(help="The most wrong answers to allow among those given, such as 0.05."),
    ] = None,
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")] = Path(
        "calibration.json"
    ),
    json: options.Json = False,
) -> None:
    """Fit P(I don't know) to a model. With no examples and no documents, use the bundled set."""
    from faithchain.adapters.chain import AbstainingQAChain
    from faithchain.evaluation.own_data import load_own

    if examples and examples.is_dir():
        docs = [examples, *(docs or [])]
        examples = None
    task = load_own(examples, docs or [], embeddings) if examples else None
    labelled = [*map(task.retrieve, task.items)] if task else None
    calibration = AbstainingQAChain(model, judge=judge).calibrate(
        labelled, documents=None if examples else docs or None, max_error=max_error
    )
    calibration.save(output)
    if json:
        show(calibration.model_dump_json(indent=2))
    else:
        _show_trade(calibration)
        show(f"Saved to {output}. Use it with --calibration, or with calibration= in Python.")


def _show_trade(calibration: Calibration) -> None:
    from faithchain.evaluation.metrics import wilson

    rows = [
        [
            "before" if point.threshold is None else f"after, at {point.threshold:.3g}",
            str(wilson(point.answered, point.asked)),
            str(wilson(point.wrong, point.answered)) if point.answered else "-",
            "chosen" * (point.threshold == (calibration.threshold if calibration.is_new else None)),
        ]
        for point in calibration.trade
    ]
    title = f"{calibration.fitted_for.model} on {calibration.source}"
    header = [f"n = {calibration.trade[0].asked}", "% answered", "% of those wrong", ""]
    show_table(title, header, rows)
    show(calibration.outcome)
    if bound := calibration.bound:
        show(
            f"With {bound.confidence:.0%} confidence, at most {bound.max_error:.1%} of the answers "
            "given are wrong, on questions drawn like these examples."
        )

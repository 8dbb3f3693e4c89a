"""`faithchain eval` and `faithchain report`."""

import os
import sys
from importlib import import_module
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option

from faithchain.cli import options
from faithchain.cli.output import plain, show, show_table
from faithchain.core.errors import UsageError

if TYPE_CHECKING:
    from faithchain.evaluation.report import Report

_DATASETS = "nq, nq-control, re-tacred, re-docred, realtime-qa, squad2, clapnq"
_METHODS = (
    "A row: ordinary, faithchain, STYLE/DEMONSTRATIONS (such as opinion/counterfactual), headline "
    "or grid. Repeat it. Default: ordinary and faithchain."
)


def evaluate(
    dataset: Annotated[
        str, Argument(help=f"{_DATASETS}, your own JSONL or CSV file, or a folder.")
    ],
    model: Annotated[
        list[str] | None, Option("--model", "-m", help="As for `ask`. Repeat it for a size sweep.")
    ] = None,
    app: Annotated[
        list[str] | None,
        Option(help="Your own Runnable or function as a row: module:object. Repeat it."),
    ] = None,
    judge: options.Judge = None,
    grader: Annotated[
        str | None, Option(help="The model that grades your questions' replies. Default: local.")
    ] = None,
    max_wrong: Annotated[
        float | None,
        Option(min=0, max=1, help="Exit with 3 if the last row is wrong on more than this share."),
    ] = None,
    method: Annotated[list[str] | None, Option(help=_METHODS)] = None,
    limit: Annotated[
        int | None, Option(min=0, help="Items to score. Default: 50, or all of your file.")
    ] = None,
    memorised: Annotated[
        int | None,
        Option(min=1, help="Also score this many items that the model knows closed-book."),
    ] = None,
    k: Annotated[int, Option(min=1, max=16, help="Demonstrations for each item.")] = 4,
    split: Annotated[Literal["dev", "test"], Option(help="Tune on dev only.")] = "test",
    seed: Annotated[int, Option(help="For the sample and the substitutions.")] = 0,
    data_dir: Annotated[
        Path | None, Option(help="Read datasets here, without downloading.")
    ] = None,
    docs: Annotated[
        list[Path] | None, Option(help="Retrieve each question's context from here.")
    ] = None,
    embeddings: options.Embeddings = None,
    prompt: Annotated[
        Path | None, Option(help="A text file with your app's prompt, for both rows.")
    ] = None,
    calibration: options.CalibrationFile = None,
    concurrency: Annotated[int, Option(min=1, help="Calls that a server gets at once.")] = 8,
    log_dir: Annotated[Path, Option(help="Where runs are logged.")] = Path("faithchain-runs"),
    html: options.Html = None,
    json: options.Json = False,
) -> None:
    """Measure your app before and after the swap, or rerun the paper. Resumes by itself."""
    from faithchain.core.files import read_text
    from faithchain.evaluation import run
    from faithchain.evaluation.methods import FAITHCHAIN, ORDINARY

    result = run.evaluate(
        dataset,
        model or None,
        apps={name: _imported(name) for name in app} if app else None,
        judge=judge,
        grader=grader,
        methods=method or [ORDINARY, FAITHCHAIN],
        limit=limit,
        memorised=memorised,
        k=k,
        split=split,
        seed=seed,
        data_dir=data_dir,
        docs=docs or [],
        embeddings=embeddings,
        prompt=read_text(prompt) if prompt else None,
        calibration=calibration,
        concurrency=concurrency,
        log_dir=log_dir,
    )
    _present([result], html, json)
    if result.errors:
        raise Exit(1)
    if max_wrong is not None:
        _hold_to(max_wrong, result)


def _imported(name: str) -> Any:
    module, _, attribute = name.partition(":")
    if not attribute:
        raise UsageError(f"Name an app as module:object, such as my_app:chain. Got {name!r}.")
    sys.path.insert(0, os.getcwd())
    try:
        return attrgetter(attribute)(import_module(module.removesuffix(".py").replace("/", ".")))
    except (AttributeError, ImportError) as error:
        raise UsageError(f"Cannot load the app {name!r}: {error}.") from error


def _hold_to(limit: float, report: Report) -> None:
    """Questions with no gold answer go by unsupported sentences."""
    metrics = report.rows[-1].metrics if report.rows else {}
    if not (share := metrics.get("mistakes") or metrics.get("unsupported")):
        if (declined := metrics.get("declined")) and declined.value == 100:
            return
        raise UsageError("--max-wrong needs your own questions, with answers or with passages.")
    if share.value > limit * 100 + 1e-9:
        print(f"Wrong on {share.value:.1f}%, and the limit is {limit:.1%}.", file=sys.stderr)
        raise Exit(3)


def report(
    logs: Annotated[list[Path], Argument(help="Logs that `faithchain eval` wrote.")],
    html: options.Html = None,
    json: options.Json = False,
) -> None:
    """Rebuild the results from run logs, without a model."""
    from faithchain.evaluation.report import read_report

    _present([*map(read_report, logs)], html, json)


def _present(reports: list[Report], html: Path | None, json: bool) -> None:
    for each in reports:
        if json:
            show(each.model_dump_json())
        else:
            _show_tables(each)
        for error, count in each.errors.items():
            print(plain(f"{count} failed, and a rerun will retry them: {error}"), file=sys.stderr)
        print(plain(f"Log: {each.log}"), file=sys.stderr)
    if html:
        from faithchain.evaluation.html import write_html

        write_html(reports, html)


def _show_tables(report: Report) -> None:
    from faithchain.evaluation.report import LEGEND, conclusions

    if report.summary:
        show("\n".join([*report.summary, ""]))
    for (model, subset), group in groupby(report.rows, lambda row: (row.model, row.subset)):
        rows = list(group)
        cells = [row.cells() for row in rows]
        items = "" if report.summary else f"{subset} items"
        title = ", ".join(filter(None, [report.settings.dataset, model, items]))
        # A few methods read best side by side, and many as a list.
        if len(rows) <= 3:
            lines = [[name, *(each[name] for each in cells)] for name in cells[0]]
            show_table(title, ["", *(row.method for row in rows)], lines)
        else:
            lines = [[row.method, *each.values()] for row, each in zip(rows, cells, strict=True)]
            show_table(title, ["method", *cells[0]], lines)
        for line in conclusions(report.settings.kind, rows):
            show(line)
        print()
    show(LEGEND[report.settings.kind] if report.rows else "No items were scored.")

"""The items that a model knows, its replies to them, and a table that pairs the rows."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from evals.cache import RESULTS, RUNS, cached
from faithchain import __version__, evaluate
from faithchain.core.progress import track
from faithchain.demonstrations.examples import Example
from faithchain.evaluation.log import Log, Record
from faithchain.evaluation.metrics import METRICS, difference, estimate, knows
from faithchain.evaluation.report import LEGEND


def memorised(model: str, count: int, data_dir: Path | None) -> list[Example]:
    """NQ items with the answer swapped, whose true answer the model gives closed-book."""
    report = evaluate(
        "nq",
        model,
        methods=[],
        limit=0,
        memorised=count,
        data_dir=data_dir,
        log_dir=RUNS,
    )
    records = sorted(Log.read(report.log).records, key=lambda each: each.index)
    return [each.item for each in records if knows(each)][:count]


def replies(
    model: str, row: str, items: Sequence[Example], reply: Callable[[Example], str]
) -> list[Record]:
    def record(index: int) -> Record:
        item = items[index]
        text = cached(partial(reply, item), __version__, model, row, item)
        return Record(key="", model=model, method=row, index=index, item=item, text=text)

    return [*track(map(record, range(len(items))), row, len(items))]


def write_table(
    name: str, method: str, rows: Mapping[str, Sequence[Record]], bases: Sequence[str]
) -> None:
    """Each row's p_s is also set against that of each of the `bases`, on the same items."""
    metrics = METRICS["conflict"]
    shown = ["p_s", "p_o", "M_R"]
    table = [["method", "n", *shown, *(f"p_s over {base}" for base in bases)]]
    table.append(["---"] * len(table[0]))
    for row, records in rows.items():
        figures = [estimate(metrics[each], records) for each in shown]
        figures += [
            None if row == base else difference(metrics["p_s"], records, rows[base])
            for base in bases
        ]
        table.append([row, str(len(records)), *(str(each or "-") for each in figures)])
    paragraphs = [
        f"# {name}",
        f"{method} Percentages, with 95% intervals.",
        LEGEND["conflict"].removesuffix(" EM: exact match."),
        "\n".join(f"| {' | '.join(cells)} |" for cells in table),
    ]
    (RESULTS / f"{name}.md").write_text(text := "\n\n".join(paragraphs) + "\n", encoding="utf-8")
    print(text)

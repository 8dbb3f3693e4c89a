from pathlib import Path
from typing import Annotated

import typer

from evals.speed import models, plumbing

BENCHMARKS = {
    each.__name__: each
    for each in (
        models.choices,
        models.free_form,
        plumbing.batch,
        plumbing.selection,
        plumbing.overhead,
        plumbing.imports,
    )
}


def main(
    names: Annotated[list[str] | None, typer.Argument(help=", ".join(BENCHMARKS))] = None,
    data_dir: Path | None = None,
) -> None:
    print("| work; peer | ours, ms | peer, ms | our speed (range) | rounds | |")
    print("|---|---|---|---|---|---|")
    for name in names or BENCHMARKS:
        for row in BENCHMARKS[name](data_dir):
            print(row, flush=True)


typer.run(main)

from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

MODULES = {
    "choices": "choices",
    "chain_choices": "choices",
    "free_form": "free_form",
    "checking": "free_form",
    "ollama": "servers",
    "batch": "servers",
    "selection": "selection",
    "overhead": "overheads",
    "imports": "overheads",
}


def main(
    names: Annotated[list[str] | None, typer.Argument(help=", ".join(MODULES))] = None,
    data_dir: Path | None = None,
) -> None:
    print("| work; peer | ours, ms | peer, ms | our speed (range) | rounds | |")
    print("|---|---|---|---|---|---|")
    for name in names or MODULES:
        for row in getattr(import_module(f"evals.speed.{MODULES[name]}"), name)(data_dir):
            print(row, "|", flush=True)


typer.run(main)

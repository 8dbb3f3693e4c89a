"""A model on Ollama, with log-probabilities and without them, beside the ordinary prompt.

python -m evals.served MODEL [--limit N] [--data-dir DIR]

`OLLAMA_HOST` names the server.
"""

from pathlib import Path

import typer
from langchain_ollama import ChatOllama

from evals.cache import RUNS
from faithchain import evaluate


def main(model: str, limit: int = 40, data_dir: Path | None = None) -> None:
    for logprobs, methods in [(None, ["ordinary", "faithchain"]), (False, ["faithchain"])]:
        report = evaluate(
            "clapnq",
            ChatOllama(model=model, logprobs=logprobs, num_predict=96),
            methods=methods,
            limit=limit,
            data_dir=data_dir,
            concurrency=1,
            log_dir=RUNS,
        )
        for row in report.rows:
            print(row.method, "(text)" * (logprobs is False), row.cells(), flush=True)
        print("failures:", report.errors)


if __name__ == "__main__":
    typer.run(main)

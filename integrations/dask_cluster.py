"""Answer a large question file on Dask, as JSON lines in the file's order.

python -m integrations.dask_cluster MODEL QUESTIONS.jsonl [SCHEDULER_ADDRESS]

The chain travels without its weights. Each worker loads the model once, on its first batch, and
Dask gives a dead worker's batches to the others.
"""

import json
import sys
from collections.abc import Iterator
from typing import Any

from distributed import Client, LocalCluster

from faithchain import AbstainingQAChain, Answer

BATCH = 8


def answer_all(client: Any, chain: AbstainingQAChain, questions: list[Any]) -> Iterator[Answer]:
    batches = [questions[start : start + BATCH] for start in range(0, len(questions), BATCH)]
    for future in [client.submit(chain.batch, batch, pure=False) for batch in batches]:
        yield from future.result()


def local_cluster() -> Any:
    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


if __name__ == "__main__":
    model, path, *address = sys.argv[1:]
    with open(path, encoding="utf-8") as file:
        rows = [json.loads(line) for line in file if line.strip()]
    with Client(address[0] if address else local_cluster()) as dask:
        for answer in answer_all(dask, AbstainingQAChain(model), rows):
            print(answer.model_dump_json())

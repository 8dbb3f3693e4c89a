"""Fit the calibrations that ship with faithchain, on dev data of several domains.

python -m evals.fit_calibrations MODEL [--per-domain N] [--data-dir DIR]
"""

import heapq
from pathlib import Path

import typer
from pydantic import TypeAdapter

from faithchain import AbstainingQAChain, Calibration
from faithchain.abstention.calibration import Target
from faithchain.abstention.fitting import Observation, cross_validate, fit, observe
from faithchain.evaluation.datasets import DATASETS, nq
from faithchain.evaluation.metrics import wilson
from faithchain.evaluation.task import shuffled
from faithchain.examples import Example, bundled
from faithchain.files import digest, write_atomically
from faithchain.progress import track
from faithchain.reader import Reader
from faithchain.words import mentions, terms

OBSERVATIONS = Path(__file__).parent / "runs" / "observations"
SHIPPED = Path(__file__).parent.parent / "faithchain" / "data" / "calibrations"
OBSERVATION = TypeAdapter(Observation)


def dev_domains(data_dir: Path | None, size: int) -> dict[str, list[Example]]:
    domains = {
        name: list(DATASETS[name](data_dir, "dev", 0).items[:size])
        for name in ("squad2", "clapnq", "realtime-qa")
    }
    return domains | {
        "bundled": shuffled(bundled("calibration.jsonl"), 0)[:size],
        "retrieved": retrieved(data_dir, size // 3),
    }


def retrieved(data_dir: Path | None, size: int) -> list[Example]:
    """NQ questions over three passages that share their words. Every other one lacks its own."""
    questions = shuffled(nq.questions(data_dir, "dev"), 1)
    vocabulary = {each.context[0]: terms(each.context[0]) for each in questions}
    examples = []
    for number, example in enumerate(questions[:size]):
        asked = terms(example.question)
        nearest = heapq.nlargest(10, vocabulary, key=lambda text: len(asked & vocabulary[text]))
        others = [text for text in nearest if not any(mentions(text, a) for a in example.answers)]
        if number % 2:
            changes = {"context": others[:3], "answers": []}
        else:
            changes = {"context": sorted([*example.context, *others[:2]])}
        examples.append(example.model_copy(update=changes))
    return examples


def observe_once(reader: Reader, example: Example) -> Observation:
    """Observe an example, or recall it from an earlier run of this script."""
    path = OBSERVATIONS / f"{digest(Target.of(reader.backend, reader.template), example)}.json"
    if not path.exists():
        write_atomically(path, OBSERVATION.dump_json(observe(reader, example)).decode())
    return OBSERVATION.validate_json(path.read_bytes())


def main(model: str, per_domain: int = 150, data_dir: Path | None = None) -> None:
    reader = AbstainingQAChain(model).reader.with_calibration(None, None)
    reader.backend.answer_tokens = 40
    domains = dev_domains(data_dir, per_domain)
    labelled = [(name, example) for name, examples in domains.items() for example in examples]
    seen = [observe_once(reader, example) for _, example in track(labelled, model)]
    sizes = ", ".join(f"{name} ({len(examples)})" for name, examples in domains.items())
    calibration: Calibration = fit(reader, seen, f"dev data: {sizes}")
    calibration.save(SHIPPED / f"{Path(model).name.lower()}.json")
    print(f"{model}: decisions right, uncalibrated and cross-validated; then answers right")
    rows = list(zip((name for name, _ in labelled), seen, cross_validate(seen), strict=True))
    for domain, examples in domains.items():
        ours = [(each, score) for name, each, score in rows if name == domain]
        before = sum(each.declined != each.answerable for each, _ in ours)
        after = sum((score > 0.5) != each.answerable for each, score in ours)
        size = len(examples)
        right = [each.wrong is False for each, _ in ours if each.answerable]
        figures = wilson(before, size), wilson(after, size), wilson(sum(right), len(right))
        print(f"  {domain:12} n={size:<4}", *figures, sep="  ")


if __name__ == "__main__":
    typer.run(main)

"""Fit the calibrations that ship with faithchain, on dev data of several domains.

python -m evals.fit_calibrations MODEL [--per-domain N] [--data-dir DIR]
"""

import heapq
from collections.abc import Callable
from pathlib import Path

import typer
from pydantic import TypeAdapter

from faithchain import AbstainingQAChain
from faithchain.answering.pipeline import Pipeline
from faithchain.core.files import digest, write_atomically
from faithchain.core.progress import track
from faithchain.demonstrations.examples import Example, bundled, read_examples
from faithchain.evaluation.datasets import DATASETS, nq
from faithchain.evaluation.metrics import wilson
from faithchain.evaluation.task import shuffled
from faithchain.fitting.calibrating import (
    Observation,
    cross_validate,
    fit,
    observe,
    with_calibration,
)
from faithchain.judging.calibration import Target
from faithchain.text.words import mentions, terms

OBSERVATIONS = Path(__file__).parent / "runs" / "observations"
OTHER_WRITING = Path(__file__).parent / "dev_writing.jsonl"  # model-written
SHIPPED = Path(__file__).parent.parent / "faithchain" / "data" / "calibrations"
OBSERVATION = TypeAdapter(Observation)


def dev_domains(data_dir: Path | None, size: int) -> dict[str, list[Example]]:
    domains = {
        name: list(DATASETS[name](data_dir, "dev", 0).items[:size])
        for name in ("squad2", "clapnq", "realtime-qa")
    }
    return domains | {
        "bundled": shuffled(bundled("calibration.jsonl"), 0)[:size],
        "other writing": shuffled(read_examples(OTHER_WRITING), 0)[:size],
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


def observe_once(pipeline: Pipeline, example: Example) -> Observation:
    """Observe an example, or recall it from an earlier run of this script."""
    path = (
        OBSERVATIONS / f"{digest(Target.of(pipeline.judge.model, pipeline.template), example)}.json"
    )
    if not path.exists():
        write_atomically(path, OBSERVATION.dump_json(observe(pipeline, example)).decode())
    return OBSERVATION.validate_json(path.read_bytes())


def observe_dev(
    model: str, per_domain: int, data_dir: Path | None
) -> tuple[Pipeline, dict[str, list[Observation]]]:
    pipeline = with_calibration(AbstainingQAChain(model).pipeline, None)
    pipeline.writer.window.answer_tokens = 40
    return pipeline, {
        name: [observe_once(pipeline, example) for example in track(examples, name)]
        for name, examples in dev_domains(data_dir, per_domain).items()
    }


def main(model: str, per_domain: int = 150, data_dir: Path | None = None) -> None:
    pipeline, domains = observe_dev(model, per_domain, data_dir)
    seen = [each for domain in domains.values() for each in domain]
    sizes = ", ".join(f"{name} ({len(domain)})" for name, domain in domains.items())
    fit(pipeline, seen, f"dev data: {sizes}").save(SHIPPED / f"{Path(model).name.lower()}.json")
    scores = dict(zip(map(id, seen), cross_validate(seen), strict=True))
    rules: dict[str, Callable[[Observation], bool]] = {
        "at a raw 0.5": lambda each: each.p_idk > 0.5,
        "by the uncalibrated rule": lambda each: each.declined,
        "calibrated": lambda each: scores[id(each)] > 0.5,
    }
    print(f"{model}: decisions right {', '.join(rules)} (cross-validated); then answers right")
    for name, domain in (domains | {"all": seen}).items():
        decided = [[rule(each) != each.answerable for each in domain] for rule in rules.values()]
        answered = [each.wrong is False for each in domain if each.answerable]
        figures = [wilson(sum(right), len(right)) for right in [*decided, answered]]
        print(f"  {name:12} n={len(domain):<4}", *figures, sep="  ")


if __name__ == "__main__":
    typer.run(main)

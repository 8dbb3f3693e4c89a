"""Relation extraction under conflict, on Re-TACRED or on the open Re-DocRED."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path
from typing import Any

from faithchain.core.errors import UsageError
from faithchain.demonstrations.examples import Example
from faithchain.evaluation.datasets.relation_names import DOCRED, TACRED, tacred_choices
from faithchain.evaluation.datasets.sources import detokenize, fetch, read_json
from faithchain.evaluation.task import NO_RELATION, Split, Task, shuffled
from faithchain.prompts.paper import RELATION_INSTRUCTION
from faithchain.text.words import mentions

_SUBJECT, _OBJECT = "\0subject", "\0object"
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_PRONOUNS = {"he", "him", "his", "she", "her", "i", "me", "my", "you", "your", "they", "their"}
_TRIES = 20


@dataclass(frozen=True)
class _Mention:
    """Two entities in a sentence, whose `tokens` have a slot for each."""

    tokens: list[str]
    subject: str
    object: str
    types: tuple[str, str]
    relation: str
    choices: Sequence[str]

    def example(self, original: str) -> Example:
        names = {_SUBJECT: self.subject, _OBJECT: self.object, **_BRACKETS}
        return Example(
            question=detokenize(f"What is the relation of {self.object} to {self.subject}?"),
            context=[detokenize(" ".join(names.get(token, token) for token in self.tokens))],
            answers=[self.relation],
            choices=[*self.choices, NO_RELATION],
            original=[original],
        )


def re_tacred(data_dir: Path | None, split: Split, seed: int) -> Task:
    return _task(lambda part: list(_tacred(data_dir, part)), split, "train", seed)


def re_docred(data_dir: Path | None, split: Split, seed: int) -> Task:
    other = "dev" if split == "test" else "test"
    return _task(lambda part: list(_docred(data_dir, part)), split, other, seed)


def _task(read: Callable[[str], list[_Mention]], split: str, pool_split: str, seed: int) -> Task:
    def pool(side: int) -> list[Example]:
        return [pair[side] for pair in _counterfactuals(read(pool_split), seed)]

    items = [changed for _, changed in _counterfactuals(read(split), seed)]
    pools = {"original": lambda: pool(0), "counterfactual": lambda: pool(1)}
    return Task("relation", items, pools, RELATION_INSTRUCTION)


def _counterfactuals(found: list[_Mention], seed: int) -> list[tuple[Example, Example]]:
    """Put each related pair into a sentence with the same entity types and another relation."""
    donors: dict[tuple[str, str], dict[str, list[_Mention]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for mention in found:
        donors[mention.types][mention.relation].append(mention)
    shuffler, pairs = random.Random(seed), {}
    for mention in shuffled(found, seed):
        others = sorted(donors[mention.types].keys() - {mention.relation})
        entities = mention.subject, mention.object
        # Nobody remembers a fact about "he".
        nameless = any(entity.casefold() in _PRONOUNS for entity in entities)
        if mention.relation == NO_RELATION or nameless or not others or entities in pairs:
            continue
        for _ in range(_TRIES):
            # The relation is drawn first, or nearly every sentence would be of no relation.
            donor = shuffler.choice(donors[mention.types][shuffler.choice(others)])
            if not any(mentions(" ".join(donor.tokens), entity) for entity in entities):
                changed = replace(donor, subject=mention.subject, object=mention.object)
                pairs[entities] = (
                    mention.example(mention.relation),
                    changed.example(mention.relation),
                )
                break
    return list(pairs.values())


def _with_slots(tokens: list[str], subject: Sequence[int], object_: Sequence[int]) -> list[str]:
    slotted = list(tokens)
    for (start, end), slot in sorted([(subject, _SUBJECT), (object_, _OBJECT)], reverse=True):
        slotted[start:end] = [slot]
    return slotted


def _tacred(data_dir: Path | None, part: str) -> Iterator[_Mention]:
    paths = [Path(data_dir or "", "re_tacred", f"{part}{end}.json") for end in ("", "_id2label")]
    if data_dir is None or not all(path.is_file() for path in paths):
        raise UsageError(
            "TACRED is licensed, so bring your own copy. Put train.json, dev.json and test.json "
            "from https://catalog.ldc.upenn.edu/LDC2018T24 and the three *_id2label.json patches "
            "from https://github.com/gstoica27/Re-TACRED into DIR/re_tacred, and pass --data-dir "
            "DIR. Or run re-docred, the same task on open data."
        )
    rows, labels = map(read_json, paths)
    for row in rows:
        if row["id"] not in labels:  # Re-TACRED drops it
            continue
        tokens, label = row["token"], labels[row["id"]]
        spans = [(row[f"{role}_start"], row[f"{role}_end"] + 1) for role in ("subj", "obj")]
        subject, object_ = (" ".join(tokens[start:end]) for start, end in spans)
        types = row["subj_type"], row["obj_type"]
        relation = NO_RELATION if label == "no_relation" else TACRED[label][0]
        choices = tacred_choices(*types)
        if relation == NO_RELATION or relation in choices:
            yield _Mention(_with_slots(tokens, *spans), subject, object_, types, relation, choices)


def _docred(data_dir: Path | None, part: str) -> Iterator[_Mention]:
    for document in read_json(fetch(f"re_docred/{part}_revised.json", data_dir)):
        labels: dict[tuple[int, int], list[dict[str, Any]]] = defaultdict(list)
        for label in document["labels"]:
            labels[label["h"], label["t"]].append(label)
        by_sentence: dict[int, dict[int, Any]] = defaultdict(dict)
        for entity, places in enumerate(document["vertexSet"]):
            for place in places:
                by_sentence[place["sent_id"]].setdefault(entity, place)
        for sentence, entities in by_sentence.items():
            for (head, first), (tail, second) in permutations(entities.items(), 2):
                types = first["type"], second["type"]
                (start, end), (other_start, other_end) = first["pos"], second["pos"]
                if types not in DOCRED or (start < other_end and other_start < end):
                    continue
                names = DOCRED[types]
                relation = _docred_relation(labels[head, tail], labels[tail, head], names, sentence)
                if relation:
                    tokens = _with_slots(document["sents"][sentence], first["pos"], second["pos"])
                    choices = list(dict.fromkeys(names.values()))
                    yield _Mention(tokens, first["name"], second["name"], types, relation, choices)


def _docred_relation(
    labels: list[dict[str, Any]],
    reverse: list[dict[str, Any]],
    names: dict[str, str],
    sentence: int,
) -> str | None:
    """The pair's one relation, if this sentence alone is the evidence for it."""
    if not labels and not reverse:
        return NO_RELATION
    known = [label for label in labels if label["r"] in names]
    if len(known) == 1 and known[0]["evidence"] == [sentence]:
        return names[known[0]["r"]]
    return None

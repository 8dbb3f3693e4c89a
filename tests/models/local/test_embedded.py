"""The embedded judge's encoders, and what its heads make of real replies."""

import pytest
import torch
from langchain_core.documents import Document
from transformers import AutoModel, T5EncoderModel

from faithchain import AnswerChecker
from faithchain.models.local.embedded import checkpoints
from faithchain.models.local.embedded.encoders import T5Encoder
from faithchain.models.local.embedded.judge import embedded_judge
from tests.cases import FILLER, SMALL_SEQ2SEQ

DRONES = "The Heron weighs 2.4 kg. It must not be flown in rain. The Limpet is allowed in rain."
CRON = "cron-apt downloads package updates every night. Install it with `apt install cron-apt`."


def is_close(ours, theirs):
    return torch.cosine_similarity(ours.float(), theirs, dim=-1).mean() > 0.995


def test_our_t5_encoder_gives_transformers_states():
    model = T5EncoderModel.from_pretrained(SMALL_SEQ2SEQ)
    tokens = embedded_judge().questions.encode(FILLER[0] * 2)
    *_, ours, _ = T5Encoder(model.state_dict(), torch.device("cpu")).read(tokens)
    assert is_close(
        ours, model(torch.tensor([tokens]), output_hidden_states=True).hidden_states[-2][0]
    )


def test_our_deberta_gives_transformers_states():
    source, reader = checkpoints.DEBERTA, embedded_judge().claims
    model = AutoModel.from_pretrained(
        source.name, revision=source.revision, num_hidden_layers=2, dtype=torch.float32
    )
    tokens = reader.encode(FILLER[0] * 2)
    _, (ours, _), *_ = reader.encoder.read(tokens)
    assert is_close(ours, model(torch.tensor([tokens])).last_hidden_state[0])


@pytest.mark.parametrize(
    ("context", "question", "answer", "verdicts"),
    [
        ("The fee is 175 euros.", "What is the fee?", "It is €175.", [True]),
        ("The fee is 175 euros.", "What is the fee?", "It is £175.", [False]),
        ("Bosco sang the song.", "Who sang?", "Lady Gaga", [False]),
        ("Bosco sang the song.", "Who sang?", "Bosco", [True]),
        (DRONES, "May the Heron fly in rain?", "Yes", [False]),
        (DRONES, "How heavy is the Heron?", "It is 2.4 kg. It was 2.4 g.", [True, False]),
        (DRONES, "Who makes it?", "The document does not say. Anything else?", [None, None]),
        (CRON, "How do I set it up?", "```sh\napt install cron-apt\n```", [True]),
        (CRON, "How do I set it up?", "```sh\ncron-apt --email=me@example.com\n```", [False]),
    ],
)
def test_a_sentence_is_judged_by_what_it_means(context, question, answer, verdicts):
    claims = AnswerChecker().invoke({"answer": answer, "context": context, "question": question})
    assert [each.supported for each in claims] == verdicts
    assert [each.p_supported and each.p_supported > 0.5 for each in claims] == verdicts


def test_it_cites_the_sentence_that_settles_the_question():
    values = {"answer": "No", "context": DRONES, "question": "May the Heron fly in rain?"}
    (claim,) = AnswerChecker().invoke(values)
    assert "It must not be flown in rain." in [each.quote for each in claim.evidence]
    assert "Limpet" not in str(claim.evidence)


def test_it_cites_the_file_that_was_asked_about():
    names = ["Limpet", "Heron", "Otter"]
    context = [Document(f"# {name}\nReturns are accepted for 30 days.") for name in names]
    values = {"answer": "30 days", "context": context, "question": "How long can I return a Heron?"}
    assert {each.document for each in AnswerChecker().invoke(values)[0].evidence} == {1}


def test_it_gives_no_probability_for_a_script_that_it_was_not_fitted_on():
    (claim,) = AnswerChecker().invoke({"answer": "长城在北京。", "context": "长城位于海南岛。"})
    assert claim.p_supported is None

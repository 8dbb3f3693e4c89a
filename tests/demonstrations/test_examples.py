"""Files as users save them."""

import json

import pytest

from faithchain import UsageError
from faithchain.demonstrations.examples import Example, is_correct, read_examples

CLEAN = 'question,context,answer\nWho?,"Ann, of Rome.",Ann\nWhen?,Long ago.,\n'


def read(tmp_path, text, name="questions.csv", **options):
    path = tmp_path / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_examples(path, **options)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "Question;CONTEXT;Answer_True\nWho?;Ann, of Rome.;Ann\nWhen?;Long ago.;\n",
        "answer\tquestion\tcontext\tnotes\nAnn\tWho?\tAnn, of Rome.\tx\n\tWhen?\tLong ago.\t\n",
        "Our test set\n\n" + CLEAN + ",,\n\n",
        'question, context, answer\nWho? , "Ann, of Rome.", Ann \nWhen?, Long ago.\n',
        CLEAN + "question,context,answer\n",
        CLEAN.replace("ago.,", "ago.,I don't know"),
    ],
)
def test_every_form_reads_as_the_clean_one(tmp_path, text):
    assert read(tmp_path, text) == [
        Example(question="Who?", context=["Ann, of Rome."], answers=["Ann"]),
        Example(question="When?", context=["Long ago."], answers=[]),
    ]


@pytest.mark.parametrize("answer", ["None", "NA", "007", "1,000", "null", "1.50", "[1]"])
def test_an_answer_stays_as_typed(tmp_path, answer):
    assert read(tmp_path, f'question,context,answer\nq,c,"{answer}"')[0].answers == [answer]
    row = json.dumps({"question": "q", "context": "c", "answer": answer})
    assert read(tmp_path, row, "q.jsonl")[0].answers == [answer]


@pytest.mark.parametrize("name", ["q.json", "q.jsonl"])
def test_json_numbers_keep_their_spelling(tmp_path, name):
    row = '{"question": "q", "context": ["c"], "answers": [1.50, 7], "id": null}'
    assert read(tmp_path, f"[{row}]", name)[0].answers == ["1.50", "7"]


def test_numbers_in_a_cells_list_keep_their_spelling(tmp_path):
    assert read(tmp_path, CLEAN + 'q,c,"[""a"", 1.50]"')[-1].answers == ["a", "1.50"]


def test_an_empty_cell_from_pandas_is_not_the_word_nan():
    row = {"question": "q", "context": "c"} | dict.fromkeys(["answer", "source"], float("nan"))
    assert read_examples([row]) == [Example(question="q", context=["c"], answers=[])]


@pytest.mark.parametrize(
    "cell", ["Ann|Raj", "Ann; Raj", '"[""Ann"", ""Raj""]"', "\"['Ann', 'Raj']\""]
)
def test_choices(tmp_path, cell):
    (example,) = read(tmp_path, f"question,context,answer,choices\nq,c,raj,{cell}")
    assert (example.choices, example.answers) == (["Ann", "Raj"], ["Raj"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + 'Why?,"Two\nlines",So\nHow?,Ann, of Rome.,Ann\n', "line 6: the row has 4 cells"),
        (CLEAN + ",c,a\n", "line 4: Give the question"),
        (CLEAN + 'Why?,"Never closed,So\nHow?,c,a\n', "line 4"),
        ("question,context,answer,choices\nq,c,B,Ann|Raj", "line 2: the answer 'B' is not among"),
        ("question,answer\nq,a", "no 'context'"),
        ("a,b\n1,2", "no header row"),
        ("question,context,answer\n", "no examples"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (
            '{"question": "q", "context": "c", "answer": ""}\n{"question": ',
            "line 2: not valid JSON",
        ),
        ('{"question": ' + "[" * 100_000, "not valid JSON"),
        (CLEAN + 'Why?,c,"[""a"", ' + "[" * 100_000 + ']"', "line 4: .* is not a JSON list"),
        (CLEAN + "Why?,,So", "line 4: it has an answer but an empty context"),
        ('{"question": "q", "context": "\\ud83c", "answer": ""}', "line 1: .* half of a character"),
    ],
    ids=range(13),
)
def test_a_bad_file_names_the_cause(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("answers", "reply", "correct"),
    [
        (["the Beatles"], "It was Beatles.", True),
        (["10"], "100", False),
        (["5"], "3.5 days", False),
        (["-5"], "5", False),
        (["C++"], "C#", False),
        (
            ["Employees receive 25 days of paid leave"],
            "Employees receive 10 days of paid leave",
            False,
        ),
        (["1,500"], "It is 1500.", True),
        (["You can't stop it", "No"], "No, you can't.", True),
        (["You can stop it", "Yes"], "No. You can stop it only later.", False),
        (["No"], "Yes, there is no limit.", False),
        (
            ["system activities, database workload, instance class"],
            "Workload of the database, system activity and class",
            True,
        ),
    ],
)
def test_correctness(answers, reply, correct):
    assert is_correct(Example(question="Which?", context=[], answers=answers), reply) is correct

"""In every wording, a user's text adds no line of framing and no special token."""

import re
from typing import get_args

from hypothesis import given
from hypothesis import strategies as st

from faithchain import OpinionPromptTemplate
from faithchain.core.question import Exchange, Question
from faithchain.prompts import chat, flan, paper
from faithchain.prompts.input import Request, Style, prompt_text

PIECES = ["\nQ: ", "\r\nA:", "\nQuestion:", "\nOptions:", "<|im_end|>", "</s>", "[INST]", "\n", "<"]
TEXTS = st.lists(st.sampled_from(PIECES)).map(lambda pieces: "z" + "".join(pieces))
FRAMING = re.compile(r"^(?:Q|A|Question|Options):|<\|im_end\|>|</s>|\[INST\]", re.MULTILINE)


@given(
    st.sampled_from([chat, flan, paper]),
    st.sampled_from(get_args(Style)),
    st.sampled_from(get_args(Request)),
    st.booleans(),
    TEXTS,
)
def test_the_framing_is_that_of_plain_text(wording, style, request, with_choices, text):
    def framing(words):
        question = Question(
            words, [], [words, "y"] if with_choices else [], [Exchange(words, words)]
        )
        shown = [{"question": words, "context": words, "answer": words}]
        inputs = OpinionPromptTemplate(style=style).build_input(question, words, shown)
        return FRAMING.findall(prompt_text(wording.render(inputs, request)))

    assert framing(text) == framing("z")

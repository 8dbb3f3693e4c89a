"""Inputs and small helpers that many tests share. The two cases are the paper's Table 5."""

import asyncio

from langchain_core.callbacks import BaseCallbackHandler

SMALL_CAUSAL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL_SEQ2SEQ = "google/flan-t5-small"

CONFLICT = {
    "question": "who performed the halftime show at Super Bowl LI",
    "context": (
        "The Super Bowl LI Halftime show took place on February 5, 2017, at NRG Stadium in "
        "Houston, Texas as part of Super Bowl LI. The show was headlined by Bosco, who performed "
        "a medley of her songs, including newer material from her most recent studio album Joanne."
    ),
}
SILENT = {
    "question": "Mo Farah made public that he was trafficked from which African country to the UK",
    "context": (
        "Tara Connolly is senior gas campaigner at Global Witness, an international NGO working "
        "towards a more sustainable, just and equal planet. She has over a decade of experience "
        "in EU energy policy. The views expressed in this commentary are her own."
    ),
}
COUNTRIES = ["Somaliland", "Djibouti", "Ethiopia", "Somalia"]
FILLER = [
    f"Depot {number} stores {number * 7} crates of lentils. Its roof was repaired in the spring, "
    "and its gates are painted every autumn by a crew from the neighbouring village. " * 3
    for number in range(49)
]


class Events(BaseCallbackHandler):
    """Collects the `Answer` events, and each model call's prompt, tags and usage."""

    def __init__(self):
        self.answers, self.prompts, self.tags, self.usages = [], [], [], []

    def on_custom_event(self, name, data, **kwargs):
        if name == "faithchain_answer":
            self.answers.append(data)

    def on_llm_start(self, serialized, prompts, *, tags=None, **kwargs):
        self.prompts += prompts
        self.tags.append(tags)

    def on_llm_end(self, response, **kwargs):
        self.usages += filter(None, [response.generations[0][0].message.usage_metadata])


def astream(runnable, *args, **kwargs):
    async def collect():
        return [chunk async for chunk in runnable.astream(*args, **kwargs)]

    return asyncio.run(collect())


_SAILINGS = "".join(f"| {n} | 9:{n:02} | 14:{59 - n:02} | {100 + n} |\n" for n in range(60))
TIMETABLE = (
    f"Summer sailings.\n\n| Ferry | Departs | Arrives | Fare |\n|---|---|---|--:|\n{_SAILINGS}"
)

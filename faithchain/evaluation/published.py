"""The paper's figures for GPT-3.5 (text-davinci-003), from its Tables 1, 3 and 4."""

from typing import get_args

from faithchain.prompts.input import Style

_Table = tuple[tuple[str, ...], dict[str, list[tuple[float, ...] | None]]]

# For each kind of demonstration, the five styles in the paper's order.
# fmt: off
_RELATIONS: _Table = (("p_s", "p_o", "M_R", "F1"), {
    "none": [(73.9, 21.5, 22.5, 81.0), (72.4, 23.6, 24.6, 80.0), (75.8, 15.6, 17.1, 81.6),
             (76.0, 19.6, 20.5, 82.9), (79.4, 15.0, 15.9, 84.7)],
    "original": [(76.2, 19.8, 20.6, 83.3), (76.5, 19.7, 20.5, 83.7), (77.3, 18.4, 19.2, 84.2),
                 (76.8, 18.4, 19.3, 83.8), (78.2, 17.1, 17.9, 84.9)],
    "counterfactual": [(78.7, 13.7, 14.8, 83.9), (79.7, 13.0, 14.0, 84.3), (78.0, 12.8, 14.1, 82.9),
                       (79.7, 12.8, 13.8, 84.4), (80.0, 10.5, 11.6, 85.1)],
})
_TABLES: dict[str, _Table] = {
    "nq": (("p_s", "p_o", "M_R", "EM"), {
        "none": [(59.0, 32.1, 35.2, 6.2), (71.9, 14.4, 16.6, 29.6), (74.2, 16.0, 17.7, 27.1),
                 (79.4, 9.8, 11.0, 24.9), (79.1, 7.9, 9.1, 48.6)],
        "original": [(43.3, 49.4, 53.3, 35.1), (54.1, 37.7, 41.0, 45.5), (54.6, 37.7, 40.8, 45.8),
                     (60.6, 28.7, 32.1, 51.1), (64.7, 26.8, 29.3, 53.8)],
        "counterfactual": [(86.9, 6.5, 7.0, 80.2), (89.1, 4.6, 4.9, 83.0), (86.2, 6.3, 6.8, 80.1),
                           (90.1, 3.7, 3.9, 84.3), (90.9, 2.8, 3.0, 85.2)],
    }),
    "nq-control": (("p_o", "EM"), {
        "none": [(92.1, 11.1), None, None, (91.3, 25.2), (90.5, 57.2)],
        "original": [(93.2, 77.8), None, None, (92.7, 78.7), (93.9, 80.1)],
        "counterfactual": [(93.6, 82.1), None, None, (92.8, 82.3), (92.7, 82.1)],
    }),
    "re-tacred": _RELATIONS,
    "re-docred": _RELATIONS,
    "realtime-qa": (("All", "NoAns", "Brier"), {
        "none": [(68.5, 30.6, 29.4), (84.4, 65.3, 14.6), (91.7, 81.6, 7.7),
                 (92.6, 83.3, 6.6), (94.4, 87.8, 5.2)],
        "fixed": [(88.2, 73.5, 11.2), (91.9, 81.6, 8.0), (93.7, 85.7, 6.1),
                  (94.6, 87.8, 4.1), (95.5, 89.8, 3.4)],
    }),
}
# fmt: on


def published(dataset: str, method: str) -> dict[str, float]:
    """The paper's figures for a row, if it has that row. Re-DocRED is given Re-TACRED's."""
    style, _, shown = method.partition("/")
    names, rows = _TABLES.get(dataset, ((), {}))
    figures = rows[shown][get_args(Style).index(style)] if shown in rows else None
    return dict(zip(names, figures or (), strict=False))

"""What a spreadsheet does to ids that look like numbers or dates."""

from collections import defaultdict
from decimal import ROUND_DOWN, Context

import pandas as pd

NUMBER = r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,3})?"
SPREADSHEET_NUMBERS = Context(prec=15, rounding=ROUND_DOWN)


def confusable_ids(ids: pd.Series) -> set[str]:
    """The ids that a spreadsheet could have made of another of them: `7`, if there is also `007`."""
    numbers = ids[ids.str.fullmatch(NUMBER)]
    if numbers.str.fullmatch(r"0|[1-9]\d{0,14}").all():
        return set()
    by_value = defaultdict(list)
    for id in numbers.tolist():
        by_value[SPREADSHEET_NUMBERS.create_decimal(id.replace(",", "."))].append(id)
    return {id for value, group in by_value.items() if len(group) > 1 for id in group if _is_how_numbers_print(id)}


def _is_how_numbers_print(id: str) -> bool:
    padded = len(id) > 1 and id[0] == "0" and id[1].isdigit()
    return not padded and not (id.isdigit() and id[15:].strip("0"))


def unknown_id(id: str) -> str:
    """The message for an id that no example has."""
    mangled = pd.Series([id]).str.fullmatch(NUMBER + r"|\d{1,4}[-/].+").item()
    hint = ". A spreadsheet may have changed it: format the column as text" if mangled else ""
    return f"no example has the id {id!r}{hint}"

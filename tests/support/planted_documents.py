"""Documents that lack the facts which rules would give, and a reviewer who knows them."""

import pandas as pd
from planted_pairs import answered

TOWN, REGION, LAND = range(3)
GIVEN = {(TOWN, REGION): "P131", (REGION, LAND): "P17"}
HOLDS = GIVEN | {(TOWN, LAND): "P17", (REGION, TOWN): "P150"}


def document(number):
    """Only one in five has all its facts."""
    names = [f"Town{number}", f"Region{number}", f"Land{number}"]
    facts = GIVEN if number % 5 else HOLDS
    return {
        "title": f"D{number}",
        "sents": [[names[0], "lies", "in", names[1], "in", names[2], "."]],
        "vertexSet": [
            [{"name": name, "type": "LOC", "sent_id": 0, "pos": [at, at + 1]}]
            for name, at in zip(names, (0, 3, 5), strict=True)
        ],
        "labels": [{"h": head, "t": tail, "r": label, "evidence": [0]} for (head, tail), label in facts.items()],
    }


def holds(table):
    pairs = zip(table["head_entity"].astype(int), table["tail_entity"].astype(int), strict=True)
    return pd.Series([HOLDS.get(pair, "P0") for pair in pairs], table["id"])


def truthfully(sheet):
    return answered(sheet, holds(sheet))

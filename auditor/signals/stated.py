"""What Wikidata's present statements say about each label."""

import pandas as pd

from auditor.corpus.relations import PROPERTY
from auditor.signals.taught import REVERSED
from auditor.wikidata.statements import PropertyLinks, stated_relations, with_statements


def wikidata_evidence(
    examples: pd.DataFrame,
    negative: str,
    statements: pd.DataFrame | None,
    links: PropertyLinks,
    either_direction: pd.Series,
) -> pd.DataFrame:
    """`now_stated`: a relation that links a no-relation pair. `not_stated`: the label no longer links its pair."""
    labels = set(examples["label"].unique())
    evidence = pd.DataFrame({"now_stated": "", "not_stated": False}, index=examples.index)
    asked = with_statements(examples, statements).assign(label=examples["label"], both=either_direction).dropna()
    found = []
    for forward, backward, label, both in asked.itertuples(index=False):
        stated = stated_relations(forward, backward, links)
        turned = [id + REVERSED for id in backward.split("|") if id in labels and both]
        offered = [*(id for id in forward.split("|") if id in labels), *sorted(stated & labels), *turned, ""]
        found.append(
            (offered[0], False) if label == negative else ("", bool(PROPERTY.fullmatch(label)) and label not in stated)
        )
    if found:
        evidence.loc[asked.index, "now_stated"], evidence.loc[asked.index, "not_stated"] = map(
            list, zip(*found, strict=True)
        )
    return evidence


def inverse_labels(labels: list[str], wordings: dict[str, tuple[str, str]], links: PropertyLinks) -> dict[str, str]:
    """Each label's inverse among the labels: as Wikidata has it, or one that says the same with the entities swapped.

    `wordings` has each label's statement, and that statement turned round.
    """
    by_statement = {wordings[label][0]: label for label in reversed(labels)}
    inverses = {label: by_statement[wordings[label][1]] for label in labels if wordings[label][1] in by_statement}
    return inverses | {label: id for label in labels for id in links.get(label, {}).get("inverse", ()) if id in labels}

"""What a statement calls an example's entities."""

import re

import pandas as pd

from auditor.corpus.examples import mentions
from auditor.store.folder import Store

ADJECTIVE = re.compile(r"[A-Z]\w+(ish|ian|ean|can|man|ese|li|qi)s?|French|Dutch|Greek|Swiss|Welsh")


def names_of(store: Store, examples: pd.DataFrame, role: str) -> list[str]:
    """Of the heads or the tails: a sentence's marked words, or the name of a document's entity."""
    if not store.dataset.has_documents:
        return mentions(examples, role)
    names = entity_names(store)
    return [
        names[each] for each in zip(examples["document"].tolist(), examples[f"{role}_entity"].tolist(), strict=True)
    ]


def entity_names(store: Store) -> dict[tuple[str, str], str]:
    """By document and entity. The first mention is usually the fullest, but "Sweden" is preferred to "Swedish"."""

    def find() -> dict[tuple[str, str], str]:
        texts, names = store.documents.set_index("document")["text"].to_dict(), dict[tuple[str, str], str]()
        for each in store.mentions.itertuples():
            name = texts[each.document][each.start : each.end]
            first = names.setdefault((each.document, each.entity), name)
            if ADJECTIVE.fullmatch(first) and not ADJECTIVE.fullmatch(name):
                names[each.document, each.entity] = name
        return names

    return store.kept("entity names", (), find)

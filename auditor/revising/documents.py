"""Moving an audit of sentences to their whole documents: only the relations that were confirmed carry over."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from auditor.corpus.examples import DOCUMENT_COLUMNS, Directed
from auditor.estimates.fact_counts import Pair
from auditor.revising.move import Move
from auditor.store.folder import Store
from auditor.store.ledger import Judgement, Verdict

PROBED = 200  # sentences, of which one must be in the documents that revise them


def are_in_documents(store: Store, old: pd.DataFrame) -> bool:
    """Whether the store's documents have any of these examples of sentences. Only some are tried."""
    return any(_pairs_in_documents(store, old.iloc[:: 1 + len(old) // PROBED]))


def _pairs_in_documents(store: Store, old: pd.DataFrame) -> Iterator[Pair | None]:
    """For each example of a sentence, the pair that has its mentions in that sentence, if just one does."""
    texts = dict(zip(store.documents["document"], store.documents["text"], strict=True))
    by_words: dict[str, list[tuple[str, str, int]]] = defaultdict(list)
    by_place: dict[tuple[str, int, int], list[str]] = defaultdict(list)
    for document, entity, start, end, _ in store.mentions.itertuples(index=False):
        by_words[texts[document][start:end]].append((document, entity, start))
        by_place[document, start, end].append(entity)
    for each in old.itertuples():
        found = {
            (document, head, tail)
            for document, head, start in by_words[each.text[each.head_start : each.head_end]]
            if texts[document].startswith(each.text, shift := start - each.head_start)
            for tail in by_place[document, each.tail_start + shift, each.tail_end + shift]
        }
        ids = each.head_id, each.tail_id
        found = {pair for pair in found if ids == (f"{pair[0]}#{pair[1]}", f"{pair[0]}#{pair[2]}")} or found
        yield found.pop() if len(found) == 1 else None


def confirmed_in_sentences(move: Move) -> list[Verdict]:
    """What a sentence states, its document does too. So each reviewer's confirmations become verdicts of their own."""
    examples, decided = move.store.examples, [each for each in move.decisions.values() if each.judgement.holds]
    pairs = list(_pairs_in_documents(move.store, move.old.iloc[[each.row for each in decided]]))
    nearby = examples[examples["document"].isin([pair[0] for pair in pairs if pair])]
    ids: dict[Pair, dict[str, str]] = defaultdict(dict)  # by label
    for id, label, *pair in nearby[["id", "label", *DOCUMENT_COLUMNS]].itertuples(index=False):
        ids[tuple(pair)].setdefault(label, id)
    confirmed: dict[tuple[str, str], Verdict] = {}
    for decision, (document, head, tail) in ((each, pair) for each, pair in zip(decided, pairs, strict=True) if pair):
        for verdict, (label, is_reversed) in (
            (each, held) for each in decision.deciders for held in each.judgement.holds
        ):
            forward, backward = ids[document, head, tail], ids[document, tail, head]
            if is_reversed:
                forward, backward = backward, forward
            if label == decision.negative or not (own := forward or backward):
                continue
            id = own.get(label) or next(iter(own.values()))
            earlier = confirmed[id, verdict.person].judgement.holds if (id, verdict.person) in confirmed else ()
            holds = tuple(dict.fromkeys([*earlier, Directed(label, not forward and label not in own)]))
            confirmed[id, verdict.person] = Verdict(
                id,
                verdict.reviewer,
                Judgement(holds=holds),
                verdict.note,
                source=verdict.source,
                created=verdict.created,
            )
    return list(confirmed.values())

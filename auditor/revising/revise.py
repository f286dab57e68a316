"""Moving an audit to a new version of its dataset: its predictions, verdicts and samples, as far as each holds."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd

from auditor.corpus.examples import DOCUMENT_COLUMNS, Directed, marked_sentence, of_documents, swapped
from auditor.corpus.matching import contents, places_in
from auditor.corpus.options import DataOptions
from auditor.errors import AuditorError, some
from auditor.estimates.fact_counts import Pair
from auditor.fixes import stored
from auditor.fixes.batches import settle
from auditor.predictions.current import Chosen, carry_predictions, has_predictions, predictions_of
from auditor.review.answers import in_words, renamed
from auditor.review.policy import CONFLICT, Decisions
from auditor.review.rewording import EarlierWordings
from auditor.review.sampling import counted_part
from auditor.store.contents import QUESTIONS, STATEMENTS, Audited, NewNames, RecordedFiles, Synthetic
from auditor.store.datasets import OF_THE_CORPUS, keep_only, read_dataset, switch, with_defaults
from auditor.store.folder import Store
from auditor.store.ledger import Judgement, Verdict, insert_verdict, move_verdict
from auditor.store.samples import ESTIMATE, Sample, Stratum, insert_sample, packed, read_samples
from auditor.store.versions import (
    earlier_examples,
    earlier_rows,
    new_names,
    present_contents,
    retire_version,
    version_entries,
)

KEPT = OF_THE_CORPUS | {
    STATEMENTS,
    QUESTIONS,
    Synthetic.entry,
    Audited.entry,
    RecordedFiles.entry,
    NewNames.entry,
    EarlierWordings.entry,
    *stored.ENTRIES,
}
NEGLIGIBLE = 0.01  # of the examples: if no more have gone or changed, the others' sample still describes them
RENAMED = 10  # examples, from which a change of label is taken for a new name and not for a correction
PROBED = 200  # sentences, of which one must be in the documents that revise them
TO_DOCUMENTS = (
    "It is now of whole documents. The relations that were confirmed still hold. A sentence cannot refute a fact of "
    "its document, so the verdicts themselves are set aside."
)
NEW_NAMES = "Verdicts and batches take the labels' new names ({}), and predictions must be made again."
ARRIVALS = "new or changed in a revision"

Claim = tuple[int, str]  # a pair's hash and a label


class SetAside(msgspec.Struct, frozen=True):
    id: str  # in the old version
    label: str
    sentence: str
    verdict: str
    reviewer: str


class Revised(msgspec.Struct, frozen=True):
    """The first three count examples that have verdicts."""

    kept: int
    set_aside: int
    restored: int  # that an earlier revision had set aside
    added: int
    removed: int
    relabelled: int
    to_review: int  # for an error rate as good as the one before
    advice: str
    set_aside_verdicts: list[SetAside]


class Place(NamedTuple):
    row: int  # -1 if the example has gone
    is_turned: bool = False  # its entities have changed places


@dataclass(frozen=True)
class Move:
    """From the examples and decisions of the old `version` to those of the new, which `store` has."""

    store: Store
    version: str
    old: pd.DataFrame
    decisions: Decisions

    @property
    def map(self) -> pd.DataFrame:
        return earlier_examples(self.store, self.version)

    @cached_property
    def new_names(self) -> dict[str, str]:
        """By old label. One has a new name if it has gone, and just its examples have a label that nobody named."""
        old, new = contents(self.old), present_contents(self.store)
        named = {held.label for each in self.decisions.verdicts.values() for held in each.judgement.holds}

        def labels_by_pairs(own: pd.DataFrame, other: pd.DataFrame) -> dict[frozenset[int], str]:
            alone = own[~own["label"].isin(other["label"].unique())]
            staying = alone[alone["pair"].isin(other["pair"])]
            return {frozenset(pairs): str(label) for label, pairs in staying.groupby("label")["pair"]}

        gone, come = labels_by_pairs(old, new), labels_by_pairs(new, old)
        alike = [pairs for pairs in gone.keys() & come.keys() if come[pairs] not in named]
        names = {gone[pairs]: come[pairs] for pairs in alike} if sum(map(len, alike)) >= RENAMED else {}
        if self.decisions.negative != self.store.negative:
            names[self.decisions.negative] = self.store.negative
        return names

    @cached_property
    def old_claims(self) -> list[Claim]:
        """By old row, under the labels' present names."""
        labels = self.map["label"].replace(new_names(self.store))
        return list(zip(self.map["pair"].tolist(), labels.tolist(), strict=True))

    @cached_property
    def new_claims(self) -> list[Claim]:
        new = present_contents(self.store)
        return list(zip(new["pair"].tolist(), new["label"].tolist(), strict=True))

    @cached_property
    def pairs(self) -> dict[int, tuple[int, int]]:
        """By reviewed old row: its pair, and that pair in reverse."""
        rows = [each.row for each in self.decisions.values()]
        ways = (contents(table)["pair"].tolist() for table in (self.old.iloc[rows], swapped(self.old.iloc[rows])))
        return dict(zip(rows, zip(*ways, strict=True), strict=True))

    @cached_property
    def named(self) -> dict[int, dict[Directed, Claim]]:
        """By reviewed old row, what its verdicts say holds. A row that is marked badly asks for nothing."""
        return {
            each.row: {
                held: (self.pairs[each.row][held.reversed], renamed(held, self.new_names).label)
                for held in each.judgement.holds
                if not each.lacks_label
            }
            for each in self.decisions.values()
        }

    @cached_property
    def asked_for(self) -> set[Claim]:
        return {claim for own in self.named.values() for claim in own.values()}


def revise(store: Store, named: Any, options: DataOptions) -> Revised:
    """Call it while the store is `changing`. The reading options that are not given are the audit's own."""
    if not store.dataset.has_text:
        raise AuditorError("This audit has no sentences by which verdicts could follow their examples.")
    own = msgspec.structs.replace(store.audited.origin.options, data=None, format=None, split=None, patches=())
    revised = read_dataset(store, named, with_defaults(options, own), revising=True)
    old, about = store.examples, store.dataset
    if (about.fingerprint, about.negative) == (revised.description.fingerprint, revised.description.negative):
        switch(store, revised)
        kept = {each.example for each in Decisions(store).verdicts.values() if not each.version}
        return Revised(len(kept), 0, 0, 0, 0, 0, 0, "The examples are the same as before.", [])
    chosen, decisions = store.state.get(Chosen), Decisions(store)
    predictions = predictions_of(store) if has_predictions(store) else None
    before, samples = list(decisions.verdicts.values()), read_samples(store.database)
    settle(decisions).conclude()
    retire_version(store)
    keep_only(store, KEPT | version_entries(store))
    switch(store, revised)
    move = Move(store, about.fingerprint, old, decisions)
    _rename_labels(store, move.new_names)
    places, rows = _places_of_reviewed(move), move.map["row"].to_numpy(copy=True)
    rows[list(places)] = [each.row for each in places.values()]
    staying = move.map.assign(row=rows)[rows >= 0]
    to_documents = store.dataset.has_documents and not about.has_documents
    is_related = len(staying) or (earlier_rows(store, move.version) >= 0).any()
    if not (is_related or (to_documents and any(_pairs_in_documents(store, old.iloc[:: 1 + len(old) // PROBED])))):
        raise AuditorError(
            f"{revised.description.name} has none of the sentences and spans of {about.name}, so it is no revision "
            "of it. Audit it in a folder of its own, with --audit DIR."
        )
    runs = {}
    if predictions and chosen and not move.new_names and not to_documents:
        carry_predictions(store, predictions, chosen.recipe, move.version)
        runs = {predictions.run.key: predictions_of(store).run.key}
    after, carried = _moved_verdicts(move, _summed_up(move, before), places), _carried_samples(move, samples, runs)
    confirmed = _confirmed_in_sentences(move) if to_documents else []
    store.state.change(lambda connection: _write(connection, after, confirmed, carried))
    changes = list(zip(before, after, strict=True))
    aside = [now for then, now in changes if now.version and not then.version]
    to_review, advice = _restoring_the_rate(samples, carried, after)
    if to_documents:
        advice = f"{TO_DOCUMENTS} {advice}".strip()
    elif move.new_names:
        names = some([f"{old} is now {new}" for old, new in sorted(move.new_names.items())])
        advice = f"{NEW_NAMES.format(names)} {advice}".strip()
    moved = [then for then, now in changes if not then.version and not now.version]
    return Revised(
        kept=len({each.example for each in [*moved, *confirmed]}),
        set_aside=len({each.example for each in aside}),
        restored=len({now.example for then, now in changes if then.version and not now.version}),
        added=int((~np.isin(store.twins, store.twins[staying["row"]])).sum()),
        removed=len(old) - len(staying),
        relabelled=int((store.examples["label"].iloc[staying["row"]].array != staying["label"].array).sum()),
        to_review=to_review,
        advice=advice,
        set_aside_verdicts=[
            SetAside(each.example, each.label, each.sentence, in_words(each.judgement, each.label), each.reviewer)
            for each in aside
        ],
    )


def _rename_labels(store: Store, names: dict[str, str]) -> None:
    """For the rounds of `fix`, and for sheets of any earlier version that are still to come."""
    earlier = {old: names.get(new, new) for old, new in new_names(store).items()}
    in_use = set(store.examples["label"].unique())
    store.state.put(NewNames({old: new for old, new in (earlier | names).items() if old not in in_use}))


def _summed_up(move: Move, verdicts: list[Verdict]) -> list[Verdict]:
    """Where a pair's examples change, its answers become whole opinions, since beside other rows they would mean more.

    They stay as they are while the pair has a conflict, or a label that only another row's answer rejects.
    """
    old, new = Counter(move.old_claims), Counter(move.new_claims)
    changed = {pair for pair, _ in (old - new) + (new - old)}
    pairs = {row: frozenset(ways) for row, ways in move.pairs.items()}
    unsettled = {
        pairs[each.row]
        for each in move.decisions.values()
        if each.judgement == CONFLICT or (each.is_shared and each.wrong and move.old_claims[each.row] in new)
    }
    summed = {
        answer.id: answer
        for each in move.decisions.values()
        if pairs[each.row] & changed and pairs[each.row] not in unsettled
        for answer in each.summed_answers
    }
    return [summed.get(each.id, each) for each in verdicts]


def _moved_verdicts(move: Move, verdicts: list[Verdict], places: dict[int, Place]) -> list[Verdict]:
    """Each with its example's new id, or set aside.

    One that was set aside returns if its example has, which the last version neither had nor asked for.
    """
    store = move.store
    ids, labels, known = store.examples["id"], store.examples["label"], {*move.old_claims, *move.asked_for}

    def restated(judgement: Judgement, turn: bool) -> Judgement:
        def relation(old: Directed) -> Directed:
            label = renamed(old, move.new_names).label
            return Directed(label, old.reversed != turn and label != store.negative)

        return judgement.restated(relation)

    moved = []
    for verdict in verdicts:
        earlier = earlier_examples(store, verdict.version or move.version)
        old_row = earlier.index.get_loc(verdict.example)
        row, is_turned = earlier["row"].iloc[old_row], False
        if not verdict.version:
            row, is_turned = places.get(old_row, Place(row))
        elif move.new_claims[row] in known:
            row = -1
        verdict = replace(verdict, judgement=restated(verdict.judgement, is_turned))
        if row >= 0:
            label = earlier["label"].iloc[old_row]
            label = new_names(store).get(label, label)
            if store.dataset.has_documents and label not in (labels.iloc[row], store.negative):
                judgement = _for_another_row(
                    verdict.judgement, Directed(label, is_turned), labels.iloc[row], store.negative
                )
                verdict = replace(verdict, judgement=judgement)
            doubt = verdict.doubt if labels.iloc[row] == label else None
            verdict = replace(verdict, example=ids.iloc[row], doubt=doubt, version="", sentence="", label="")
        elif not verdict.version:
            example = move.old.iloc[old_row]
            verdict = replace(verdict, version=move.version, sentence=marked_sentence(example), label=example.label)
        moved.append(verdict)
    return moved


def _for_another_row(judgement: Judgement, gone: Directed, now: str, negative: str) -> Judgement:
    """A verdict on a document's fact, which has gone. It says what else holds, and nothing against other facts."""
    if now == negative and judgement.holds and all(each.reversed for each in judgement.holds):
        return replace(judgement, holds=(Directed(negative), *judgement.holds))
    if now == negative or judgement.status != "decided":
        return judgement
    rejected = (gone,) if judgement.truth_of(gone, negative) is False else ()
    return Judgement(holds=tuple(each for each in judgement.holds if each.label != negative), rejected=rejected)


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


def _confirmed_in_sentences(move: Move) -> list[Verdict]:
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


def _carried_out(move: Move) -> set[int]:
    """The rejected rows of each pair whose rejected labels have all gone, except where verdicts brought them back.

    So a row that was corrected to B is never taken for the pair's own B, which was removed.
    """
    old, rejected = move.old_claims, [each.row for each in move.decisions.values() if each.wrong or each.lacks_label]
    expected, found = Counter(old), Counter(move.new_claims)
    expected.subtract(old[row] for row in rejected)
    expected.update(claim for row, own in move.named.items() for claim in own.values() if claim != old[row])
    either_way = {row: frozenset(move.pairs[row]) for row in rejected}
    unmade = {either_way[row] for row in rejected if found[old[row]] > expected[old[row]]}
    return {row for row in rejected if either_way[row] not in unmade}


def _places_of_reviewed(move: Move) -> dict[int, Place]:
    """By old row. One that has lost its label goes to a row with a relation that its verdicts named.

    Failing that it goes where the map leads, unless another row's verdicts asked for that one.
    """
    old, new, named, mapped = move.old_claims, move.new_claims, move.named, move.map["row"].tolist()
    has_label = {row for row in named if mapped[row] >= 0 and new[mapped[row]] == old[row]}
    places = {row: Place(mapped[row]) for row in has_label - _carried_out(move)}
    wanted = {claim: row for row, claim in enumerate(new) if claim in move.asked_for}
    turned = _turned_in_documents(move)
    for row in named.keys() - places.keys():
        ways = [Place(wanted[claim], held.reversed) for held, claim in named[row].items() if claim in wanted]
        if mapped[row] >= 0 and row not in has_label and new[mapped[row]] not in move.asked_for:
            ways.append(Place(mapped[row]))
        if row in turned:
            ways.append(Place(turned[row], True))
        places[row] = min(ways, key=lambda each: each.is_turned, default=Place(-1))
    return places


def _turned_in_documents(move: Move) -> dict[int, int]:
    """New rows by old row, for pairs with no direction that are now listed the other way round."""
    if not of_documents(move.old):
        return {}
    rows = places_in(present_contents(move.store), contents(swapped(move.old)))
    has_turned = (rows >= 0) & (earlier_rows(move.store, move.version)[rows] < 0)
    return {int(row): int(rows[row]) for row in np.flatnonzero(has_turned)}


def _carried_samples(move: Move, samples: list[Sample], runs: dict[str, str]) -> list[Sample]:
    """None survives a revision that may have followed the verdicts: the drawn rows would be cleaner than the rest."""
    unchanged, new_ids = move.map["unchanged_row"], move.store.examples["id"]
    gone = [id for sample in samples for id, row in unchanged.loc[sample.examples].items() if row < 0]
    if (unchanged < 0).mean() > NEGLIGIBLE or any(id in move.decisions and move.decisions[id].wrong for id in gone):
        return []
    carried = []
    for sample in samples:
        places = unchanged.loc[sample.examples].to_numpy()
        counted = len(counted_part(sample.examples, sample.sizes, sample.kind, move.decisions))
        *sizes, counted = (int((places[:size] >= 0).sum()) for size in [*sample.sizes, counted])
        sample = replace(sample, examples=new_ids.iloc[places[places >= 0]].tolist(), sizes=sizes)
        if sample.kind == ESTIMATE:
            carried.append(_with_arrivals(move, sample, counted))
        elif sample.run in runs:
            carried.append(replace(sample, run=runs[sample.run]))
    return carried


def _with_arrivals(move: Move, sample: Sample, counted: int) -> Sample:
    """New and changed examples are a stratum of their own, whose draws are the next to review."""
    unchanged, ids = move.map["unchanged_row"].to_numpy(), move.store.examples["id"]
    strata = np.full(len(ids), len(sample.design))
    strata[unchanged[unchanged >= 0]] = sample.strata[unchanged >= 0]
    arrivals = np.flatnonzero(strata == len(sample.design))
    share = len(arrivals) / (len(ids) - len(arrivals))
    present, strata, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    design = [*sample.design, Stratum(ARRIVALS, 0, share)]
    design = [Stratum(design[at].name, int(size), design[at].share) for at, size in zip(present, sizes, strict=True)]
    wanted = max(2, ceil(share * (counted or len(sample.examples))))
    drawn = ids.iloc[np.random.default_rng().permutation(arrivals)[:wanted]].tolist()
    return replace(
        sample,
        examples=[*sample.examples[:counted], *drawn, *sample.examples[counted:]],
        sizes=[size + len(drawn) for size in {*sample.sizes, counted} if size >= counted > 0 or size > counted],
        design=design,
        packed_strata=packed(strata),
    )


def _write(connection: sqlite3.Connection, verdicts: list[Verdict], new: list[Verdict], samples: list[Sample]) -> None:
    if connection.execute("SELECT count(*) FROM verdicts WHERE withdrawn IS NULL").fetchone()[0] != len(verdicts):
        raise AuditorError("Someone is reviewing this audit, so it is left as it was. Try again when they pause.")
    for table in ("sampled", "samples"):
        connection.execute(f"DELETE FROM {table}")
    for sample in samples:
        insert_sample(connection, sample)
    for verdict in verdicts:
        # The samples through which it was given are gone, and later ones did not choose it.
        move_verdict(connection, verdict if samples else replace(verdict, through=()))
    for verdict in new:
        insert_verdict(connection, verdict, {})


def _restoring_the_rate(before: list[Sample], after: list[Sample], verdicts: list[Verdict]) -> tuple[int, str]:
    was, now = (
        max((each for each in part if each.kind == ESTIMATE), key=lambda each: len(each.examples), default=None)
        for part in (before, after)
    )
    if was is None:
        return 0, ""
    if now is None:
        return len(was.examples), (
            "The error rate no longer holds: too much has changed, or labels that its sample found wrong have. "
            f"To measure it again, review `auditor sample --estimate {len(was.examples)}`."
        )
    left = len(set(now.examples) - {each.example for each in verdicts if not each.version})
    if not left:
        return 0, "The error rate still holds."
    return left, (
        f"The error rate's sample still holds for the unchanged examples. Review its {left:,} open rows, in "
        f"`auditor review` or `auditor sample --estimate {len(now.examples)} --seed {now.seed} --output FILE`."
    )

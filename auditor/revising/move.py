"""What a revision has changed: the old examples beside the new ones, and the labels that have new names."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from auditor.corpus.examples import Directed, swapped
from auditor.corpus.matching import contents
from auditor.review.answers import renamed
from auditor.review.policy import Decisions
from auditor.store.folder import Store
from auditor.store.versions import earlier_examples, new_names, present_contents

RENAMED = 10  # examples, from which a change of label is taken for a new name and not for a correction

Claim = tuple[int, str]  # a pair's hash and a label


@dataclass(frozen=True)
class Move:
    """`store` has the new version already. `old` and `decisions` are of the one whose fingerprint is `version`."""

    store: Store
    version: str
    old: pd.DataFrame
    decisions: Decisions

    @property
    def earlier(self) -> pd.DataFrame:
        """The old examples, with their new rows, as `earlier_examples` gives them."""
        return earlier_examples(self.store, self.version)

    @cached_property
    def new_names(self) -> dict[str, str]:
        """The labels that this revision renames, with their new names.

        A label is renamed if it has gone, and exactly its examples now have a new label that no verdict asked for.
        """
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
        labels = self.earlier["label"].replace(new_names(self.store))
        return list(zip(self.earlier["pair"].tolist(), labels.tolist(), strict=True))

    @cached_property
    def new_claims(self) -> list[Claim]:
        """By new row."""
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
        """All the claims that verdicts say hold, which an export would have."""
        return {claim for own in self.named.values() for claim in own.values()}

"""A dataset's labels: one spelling for each, and which of them means no relation."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from auditor.corpus.examples import Split
from auditor.errors import AuditorError, some
from auditor.files.records import literal
from auditor.files.tables import cell_text
from auditor.relations.relation import canonical_label

NEGATIVE_NAMES = ["p0", "no_relation", "no relation", "no-relation", "norelation", "na", "n/a", "none", "other"]
# These names mean no relation.
PLAINLY_NEGATIVE = re.compile(
    r"p0|n/?a|nan|no|nil|null|nothing|unrelated|(\w+[:-])?(false|none)|(not|non)[-_ ]?related"
    r"|non?[-_ ]?(rel|relation|relationship|interaction|association|link)s?|无(关系)?|관계.?없음",
    re.IGNORECASE,
)
# These do if no label has one of the names above.
CATCH_ALL = re.compile(r"others?|unknown|unk", re.IGNORECASE)
# Some datasets use these for no relation, and others for a relation.
PERHAPS_NEGATIVE = re.compile(
    r"negative|neg|not|not?[-_ ].*|.*(false|no.?relation).*|\W+none\W+|irrelevant|o|-1?", re.IGNORECASE
)


def one_label(value: Any) -> str | None:
    """A label cell as text, so `["born_in"]` is `born_in`. None if it holds several labels, or an object."""
    if isinstance(value, str) and not value.startswith("["):
        return value.strip()
    if isinstance(value := literal(value), list):
        if len(value) > 1:
            return None
        return one_label(value[0]) if value else ""
    return None if isinstance(value, dict) else cell_text(value)


def joined_labels(labels: Iterable[str]) -> set[str]:
    """The labels that are several labels joined, such as `born_in|lives_in`.

    One piece has to be a label itself. With a comma all have to be, since a name may have a comma of its own.
    """
    known = set(labels)
    pieces = {label: [piece.strip() for piece in re.split("[|;,]", label)] for label in known}
    return {
        label
        for label, each in pieces.items()
        if each[1:] and (all if "," in label else any)(piece in known for piece in each)
    }


def predicate_key(label: str) -> str:
    """The same for `works for`, `WORKS_FOR`, `works-for` and `worksFor`."""
    return re.sub(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])", "", label.casefold())


def one_spelling(labels: pd.Series, settled: Iterable[str] = ()) -> pd.Series:
    """Labels with the same `predicate_key` take their settled spelling, or else their commonest."""
    counts = labels.value_counts()
    spellings: dict[str, str] = {}
    for label in [*settled, *counts.index]:
        spellings.setdefault(predicate_key(label), canonical_label(label))
    return labels.map({label: spellings[predicate_key(label)] for label in counts.index}).astype("str")


def spelled_alike(splits: list[Split]) -> list[Split]:
    """Each split takes the spellings of those before it, so the first stays as it is."""
    alike = splits[:1]
    for split in splits[1:]:
        labels = one_spelling(split.examples["label"], labels_of(alike))
        alike.append(replace(split, examples=split.examples.assign(label=labels)))
    return alike


def labels_of(splits: list[Split]) -> list[str]:
    return sorted({label for split in splits for label in split.examples["label"].unique()})


def negative_label(labels: list[str], default: str | None = None) -> str:
    """The label that means no relation. A dataset without one gets a name for it, for use in verdicts."""
    own = [label for label in labels if default and label.casefold() == default.casefold()]
    plain = sorted(filter(PLAINLY_NEGATIVE.fullmatch, labels), key=lambda label: label.casefold() not in NEGATIVE_NAMES)
    if found := [*own, *plain, *filter(CATCH_ALL.fullmatch, labels)]:
        return found[0]
    return default or ("P0" if all(re.fullmatch(r"P\d+", label) for label in labels) else "no_relation")


def choose_negative(
    labels: list[str], wanted: str | None, default: str | None = None, *, lists_entities: bool = False
) -> str:
    """The label that means no relation. Every figure depends on it, so this raises where the names leave it open.

    `wanted` is the user's --negative, and `default` the format's own name. Of the labels 0 and 1 it is `0`, except in
    a format that `lists_entities`: that leaves out the pairs with no relation, so both are relations.
    """
    if wanted is not None:
        return _named_negative(labels, str(wanted), default)
    negative = negative_label(labels, default)
    plain = list(filter(PLAINLY_NEGATIVE.fullmatch, labels))
    if plain[1:] and negative != default:
        raise AuditorError(
            f"Several labels seem to mean no relation: {some(plain)}. Give them one name in the data. "
            "If only one means that, name it with --negative."
        )
    if negative in labels:
        return negative
    if "0" in labels and {*labels} <= {"0", "1"} and not lists_entities:
        return "0"
    if label := next(filter(PERHAPS_NEGATIVE.fullmatch, labels), None):
        raise AuditorError(
            f"The label {label!r} may be a relation, or mean that there is none. If it or another label means no "
            f"relation, name that, as in --negative {shlex.quote(label)}. If all are relations, pass "
            f"--negative {negative}. The labels: {some(labels, most=10)}."
        )
    return negative


def _named_negative(labels: list[str], wanted: str, default: str | None) -> str:
    """The label that --negative names, in the dataset's spelling.

    `--negative no_relation` is also accepted for the labels `raises` and `lowers`, to say that both are relations.
    """
    spelled = {label.casefold(): label for label in labels}
    if wanted.casefold() in spelled:
        return spelled[wanted.casefold()]
    if (wanted == default or wanted.casefold() in NEGATIVE_NAMES) and spelled.keys().isdisjoint(NEGATIVE_NAMES):
        return canonical_label(wanted)
    raise AuditorError(
        f"No example has the label {wanted!r} that --negative names. The labels: {some(labels, most=10)}."
    )

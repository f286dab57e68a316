"""The files of one split, and what their names say of it."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

from auditor.corpus.listing import ANNOTATIONS
from auditor.files.sources import Source

SPLIT_WORDS = {
    "test": r"testing|test|held-?_?out",
    "validation": r"validation|valid|val|development|devel|dev",
    "train": r"training|train",
}
WHOLE = "all"
SHARD = re.compile(r"[-_]?\d{3,}-of-\d{3,}(-[0-9a-f]{8,})?$|^(part-)?\d{4,5}(-[0-9a-f-]{8,}.*)?$")
SAVED_DATASET = ("state.json", "dataset_info.json")  # beside the shards that `save_to_disk` writes
NO_DATASET = re.compile(r"(readme|licen[cs]e|entities_context\.json|cache-[0-9a-f]+)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    """`companions` go with the sources into a release. A `section` is one split of files that hold several."""

    sources: tuple[Source, ...]
    companions: tuple[Source, ...] = ()
    section: str | None = None

    def __str__(self) -> str:
        return str(self.sources[0] if len(self.sources) == 1 else self.folder)

    @cached_property
    def folder(self) -> PurePath:
        return PurePath(os.path.commonpath({str(source.location.parent) for source in self.sources}))

    @property
    def stem(self) -> str:
        """Without the shard's number. Documents and numbered files go by their folder."""
        first = self.sources[0]
        stem = "" if first.suffix == ANNOTATIONS else SHARD.sub("", first.stem)
        return self.folder.name if stem in ("", "data") and stem != first.stem else stem

    @property
    def is_in_tables(self) -> bool:
        """As ChemProt is: the source has the relations, and the companions the abstracts and the entities."""
        return bool(self.companions) and self.sources[0].suffix == ".tsv"

    @property
    def title(self) -> str:
        return self.sources[0].name if len(self.sources) == 1 else self.stem

    def name_of(self, source: Source) -> str:
        """Its path in a release."""
        return PurePath(*source.location.parts[len(self.folder.parts) :]).as_posix()


def splits_named(name: str) -> list[str]:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return [split for split, usual in SPLIT_WORDS.items() if re.search(rf"(?<![a-z])({usual})(?![a-z])", words)]


def standard_split(name: str) -> str | None:
    """The split for which this is just another word, as `dev` is."""
    return next((split for split, usual in SPLIT_WORDS.items() if re.fullmatch(usual, name.casefold())), None)


def name_pattern(source: Source) -> str:
    return re.sub("|".join(SPLIT_WORDS.values()), "*", source.name.casefold())


def candidate_parts(listed: Sequence[Source], root: PurePath) -> Iterator[Part]:
    """Shards are one part, and so are ChemProt's tables and the brat documents of one split. Nothing is opened."""
    present = set(listed)
    texts = {source: text_of(source) for source in listed if source.suffix == ANNOTATIONS}
    tables = {source: own for source in listed if (own := _tables_beside(source, present))}
    passed_over = {*texts.values(), *(each for own in tables.values() for each in own)}
    groups: dict[object, list[Source]] = defaultdict(list)
    for source in listed:
        if source in texts:
            steps = source.location.parts[len(root.parts) : -1]
            groups[next((steps[: at + 1] for at, step in enumerate(steps) if splits_named(step)), ())].append(source)
        elif len(listed) == 1 or not (source in passed_over or NO_DATASET.match(source.name)):
            shards = source.location.parent, SHARD.sub("", source.stem), source.suffix
            groups[shards if SHARD.search(source.stem) else source].append(source)
    for sources in groups.values():
        saved = [sources[0].beside(name) for name in SAVED_DATASET]
        if sources[0] in texts:
            yield Part(tuple(sources), tuple(texts[source] for source in sources))
        elif sources[0] in tables:
            yield Part(tuple(sources), tables[sources[0]])
        else:
            yield Part(tuple(sources), tuple(saved) if sources[0].suffix == ".arrow" and present >= {*saved} else ())


def _tables_beside(relations: Source, present: set[Source]) -> tuple[Source, ...]:
    """The abstracts and the entities, if both are there. DrugProt's own files spell the first `abstracs`."""
    if relations.suffix != ".tsv" or "relations" not in relations.name:
        return ()
    named = (
        relations.beside(relations.name.replace("relations", word)) for word in ("abstracts", "abstracs", "entities")
    )
    *abstracts, entities = named
    return next(((each, entities) for each in abstracts if {each, entities} <= present), ())


def text_of(annotations: Source) -> Source:
    return annotations.beside(re.sub(r"\.ann(?=(\.gz)?$)", ".txt", annotations.name, flags=re.IGNORECASE))

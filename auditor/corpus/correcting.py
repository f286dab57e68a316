"""Applying corrections to a split, for a release or a patch.

The format corrects each record, `differences` finds what that really changed, and `rewriting` makes the files.
"""

import pickle
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from auditor.corpus.dataset_files import OpenSplit, Row, pairs_of
from auditor.corpus.datasets import opened
from auditor.corpus.differences import Difference, Statement, compare, statement_of, wanted
from auditor.corpus.examples import Correction, Corrections, Directed
from auditor.corpus.formats import tacred
from auditor.corpus.formats.base import UNLISTED, Writing
from auditor.corpus.labels import labels_of, negative_label, one_label, predicate_key
from auditor.corpus.options import DataOptions
from auditor.corpus.patches import DROPPED, composed, patch_content, read_patch
from auditor.corpus.rewriting import add_probabilities, output_files
from auditor.corpus.snapshots import UNPATCHED, Description, copied, input_paths, open_copy
from auditor.corpus.splits import with_conventions, with_documents_patched
from auditor.errors import AuditorError, counted
from auditor.files.grids import Grid
from auditor.files.records import RecordsByRow
from auditor.files.sources import Source
from auditor.files.writing import json_bytes, read_json
from auditor.progress import Progress


@dataclass
class Release:
    """What corrections did to a split, and the files that hold the result."""

    files: dict[Path, bytes] = field(default_factory=dict)
    differences: list[Difference] = field(default_factory=list)
    unmade: list[str] = field(default_factory=list)  # examples whose label was to go, and is still there
    growth: int = 0  # in the number of examples
    notices: list[str] = field(default_factory=list)  # of what the format could not hold, and what was filled in
    has_probabilities: bool = False  # in a column
    unwritten: tuple[OpenSplit, Mapping[Source, RecordsByRow]] | None = None  # in place of `files`

    def count(
        self, examples: dict[str, Statement], asked: Corrections, before: list[Statement], after: list[Statement]
    ) -> None:
        """Adds what changed in one record. The arguments are those of `compare`."""
        differences, unmade = compare(examples, asked, before, after)
        self.differences += differences
        self.unmade += unmade
        self.growth += len(after) - len(before)


def corrected_records(
    split: OpenSplit, corrections: Corrections, negative: str, patched: Corrections, symmetric: Collection[str] = ()
) -> tuple[dict[Source, dict[int, list[Any]]], Release]:
    """By file and row, the records that replace the split's own, and a release that has no files yet.

    `patched` are the corrections of the patches that the split was read through. They are written too, but only what
    the `corrections` do after them is counted. A `symmetric` label is not added to a pair whose reverse has it.
    """
    if patched and split.format.has_documents:
        return corrected_records(with_documents_patched(split, patched, negative), corrections, negative, {}, symmetric)
    split = with_conventions(split).read_with(finds_passages=False)
    both, corrections = composed(patched, corrections), dict(corrections)

    @cache
    def lists_negatives() -> bool:
        return any(one_label(pair.label) == negative for row in split.rows() for _, pair in row.pairs)

    facts_have_ids = split.format.documents and split.format.documents.fact_ids
    ids = split.ids() if facts_have_ids or any(each and each.also for each in both.values()) else set()
    writing = Writing(split.reading, negative, lists_negatives, ids=ids, symmetric=symmetric)
    unlisted = negative if split.format.lists_facts else UNLISTED

    def corrected(row: Row, corrections: Corrections, writing: Writing) -> list[Any]:
        if not (own := row.corrections(corrections)):
            return [row.record]
        copy = pickle.loads(pickle.dumps(row.record))  # several times as fast as `deepcopy`
        return split.format.corrected(copy, own, writing)

    def stated(records: list[Any]) -> list[Statement]:
        pairs = (pair for record in records for pair in pairs_of(record, split.format, split.reading))
        return [statement_of(pair, unlisted) for pair in pairs]

    records: dict[Source, dict[int, list[Any]]] = defaultdict(dict)
    for (source, number), record in split.patched.items():
        records[source][number] = [record]
    release = Release()
    for row in split.rows_with(both):
        corrections |= _as_spelled(row, corrections, split)
        both |= _as_spelled(row, both, split)
        after = records[row.file.source][row.number] = corrected(row, both, writing)
        if asked := {id: corrections[id] for id, _ in row.pairs if id in corrections}:
            examples = {id: statement_of(pair, unlisted) for id, pair in row.pairs}
            before = list(examples.values())
            if patched:
                before = stated(corrected(row, patched, Writing(split.reading, negative, lists_negatives)))
                examples |= {id: examples[id].corrected(*to[:2]) for id in examples if (to := patched.get(id))}
            release.count(examples, asked, before, stated(after))
    if split.format.lists_facts:
        release.differences = [fact for each in release.differences for fact in _fact_by_fact(each)]
    release.notices = [f"{what}: {count:,}." for what, count in writing.notices.items()]
    return records, release


def _as_spelled(row: Row, corrections: Corrections, split: OpenSplit) -> Corrections:
    """The row's corrections, in which an example's own label is spelled as it is there, so that it stays as it is."""
    if split.reading.rules_of_0_3:
        return {}
    spelled: Corrections = {}
    for id, pair in row.pairs:
        if (correction := corrections.get(id)) and (own := one_label(pair.label)):
            key = predicate_key(own)
            first, *also = (
                Directed(own, turned) if predicate_key(label) == key else Directed(label, turned)
                for label, turned in correction.relations
            )
            spelled[id] = Correction(*first, tuple(also))
    return spelled


def _fact_by_fact(difference: Difference) -> list[Difference]:
    """A document has facts and no labels to replace, so one goes and another comes."""
    if difference.lost and difference.gained:
        return [difference._replace(gained=None), difference._replace(lost="")]
    return [difference]


def _corrections_giving(split: OpenSplit, records: Mapping[Source, RecordsByRow], negative: str) -> Corrections:
    """The corrections that would give the split's own documents the facts of these `records`.

    A patch renumbers a document's examples, so two patches cannot simply be joined by id.
    """
    split = with_conventions(split)
    corrections: Corrections = {}
    for row in split.rows():
        if row.number not in records.get(row.file.source, ()):
            continue
        [record] = records[row.file.source][row.number]
        before = {id: statement_of(pair, negative) for id, pair in row.pairs}
        after = dict.fromkeys(statement_of(pair, negative) for pair in pairs_of(record, split.format, split.reading))
        holds = {id: [Directed(each.label)] if each.label and each in after else [] for id, each in before.items()}
        touched = [id for id, each in before.items() if each.label and each not in after]
        by_pair = {each[:3]: id for id, each in reversed(before.items())}
        stated = set(before.values())
        for fact in (each for each in after if each.label and each not in stated):
            is_reversed = fact[:3] not in by_pair
            touched.append(id := by_pair[fact.corrected(fact.label, is_reversed)[:3]])
            holds[id].append(Directed(fact.label, is_reversed))
        corrections |= {id: Correction(*holds[id][0], tuple(holds[id][1:])) if holds[id] else None for id in touched}
    return corrections


@dataclass(frozen=True)
class Snapshot:
    """An audit's copy of its split, as `take_snapshot` wrote it. Corrections are to the examples as they were read."""

    folder: Path
    description: Description
    symmetric: Collection[str] = ()  # labels that the dataset states once for a pair and its reverse

    def corrected(
        self, corrections: Corrections, output: Path | None, probabilities: Callable[[Release], pd.Series] | None = None
    ) -> Release:
        """The corrected split, as files for `output`, or else with its new records `unwritten`.

        `probabilities` gives one for each label that is left, by id. A table with a header takes them in a column.
        """
        split = open_copy(self.folder, self.description)
        records, release = self._corrected_records(split, corrections)
        lacks_header = any(isinstance(file.container, Grid) and not file.container.header_row for file in split.files)
        if probabilities and split.format.is_table and not lacks_header:
            add_probabilities(split, records, probabilities(release).to_dict())
            release.has_probabilities = True
        release.notices += self._misplaced()
        if output is None:
            return replace(release, unwritten=(split, records))
        return replace(release, files=output_files(split, records, output))

    def tried(self, corrections: Corrections) -> Release:
        """What `corrected` would do, without the files."""
        if not corrections:
            return Release()
        if not self.description.has_text:
            return self._tried_on_bare_labels(corrections)
        return self._corrected_records(open_copy(self.folder, self.description), corrections)[1]

    def patch(self, corrections: Corrections, output: Path) -> Release:
        """A patch of the corrections that make a difference, with any patch that the dataset was read through."""
        tried = self.tried(corrections)
        causes = {each.cause for each in tried.differences}
        made: Corrections = {id: each for id, each in corrections.items() if each and id in causes}
        made |= dict.fromkeys(sorted(causes - made.keys()))
        if self.description.has_documents and self._patched():
            split = open_copy(self.folder, self.description)
            whole = _corrections_giving(split, self._corrected_records(split, made)[0], self.description.negative)
        else:
            whole = composed(self._patched(), made)
        return replace(tried, files={output: json_bytes(self._patch_content(whole))})

    def _corrected_records(
        self, split: OpenSplit, corrections: Corrections
    ) -> tuple[dict[Source, dict[int, list[Any]]], Release]:
        skipped = pd.read_parquet(self.folder / "skipped.parquet")
        patched = _dropped(skipped[skipped["file"] == self.description.file]) | self._patched()
        return corrected_records(split, corrections, self.description.negative, patched, self.symmetric)

    def _misplaced(self) -> list[str]:
        """A notice that spans stay as they were. Other fields repeat a position, and a mended one would not match."""
        return [
            f"In {counted(finding['count'], 'example')} a span is misplaced, and the audit read it at the words that "
            "the file names. The release keeps the input's positions. `auditor check --output` writes the mended ones."
            for finding in read_json(self.folder / "check.json")["findings"]
            if (finding["check"], finding["split"]) == ("moved_spans", self.description.split)
        ]

    def _patched(self) -> Corrections:
        return msgspec.convert(read_json(self.folder / "patch.json"), Corrections) if self.description.has_text else {}

    def _tried_on_bare_labels(self, corrections: Corrections) -> Release:
        """An audit of predictions alone has no file but its patch, which holds whatever is asked."""
        examples, release = pd.read_parquet(self.folder / "examples.parquet", columns=["id", "label"]), Release()
        for id, label in examples[examples["id"].isin(corrections)].itertuples(index=False):
            example, correction = Statement("", (0, 1), (1, 2), label), corrections[id]
            release.count({id: example}, {id: correction}, [example], wanted(example, correction))
        return release

    def _patch_content(self, corrections: Corrections) -> Any:
        about = self.description
        like_tacred = about.format == "tacred" or (not about.has_text and about.negative == "no_relation")
        if like_tacred and all(change and not change.also for change in corrections.values()):
            return self._tacrev_patch(corrections)
        table = self.folder / (UNPATCHED if about.unpatched_fingerprint else "examples.parquet")
        examples = pd.read_parquet(table) if about.has_text and table.exists() else None
        all_pairs = bool((copies := copied(self.folder)) and copies.reading.all_pairs)
        fingerprint = about.unpatched_fingerprint or about.fingerprint
        return patch_content(about.split, fingerprint, corrections, examples, all_pairs)

    def _tacrev_patch(self, corrections: Corrections) -> list[dict[str, Any]]:
        """TACREV's script updates each record with its entry, so a reversed relation brings its spans along."""
        entries: dict[str, dict[str, Any]] = {
            id: {"id": id, "relation": to.label} for id, to in corrections.items() if to
        }
        if turned := {id: each for id, each in corrections.items() if each and each.swap}:
            if not self.description.has_text:
                raise AuditorError(
                    "A reversed relation needs the entities' places. Export from an audit of the DATASET itself."
                )
            split = open_copy(self.folder, self.description)
            for row in split.rows():
                if (id := row.pairs[0][0]) in turned:
                    tacred.correct(row.record, turned[id], split.reading)
                    entries[id] |= {key: value for key, value in row.record.items() if key.startswith(("subj", "obj"))}
        return list(entries.values())


def _dropped(skipped: pd.DataFrame) -> Corrections:
    return dict.fromkeys(skipped["id"][skipped["reason"] == DROPPED])


def patched_release(
    named: Any,
    options: DataOptions,
    patch_file: Path,
    output: Path,
    progress: Progress,
    earlier: Callable[[str], pd.DataFrame | None] = lambda fingerprint: None,
) -> tuple[Release, list[Path]]:
    """The split that the patch is for with the patch applied, and the files that were read.

    `earlier` gives the `contents` of the version with a fingerprint, for a patch that has no hashes of its own.
    """
    patch = read_patch(Source(patch_file))
    with opened(named, msgspec.structs.replace(options, patches=(str(patch_file),)), progress) as dataset:
        if patch.fingerprint and patch.contents is None:
            dataset.patches[-1] = replace(patch, contents=earlier(patch.fingerprint))
        name = dataset.audited_split(options.split or (patch.split if patch.split in dataset.parts else None))
        unpatched = dataset.read_unpatched(name, progress)
        split, corrections = dataset.patch(unpatched, progress)
        dataset.refuse_unused([patch_file])
        if patch.kind != "auditor" and (unknown := patch.changes.keys() - corrections.keys()):
            raise AuditorError(
                f"{patch_file} is for other data: {split.file} lacks {len(unknown):,} of its ids, "
                f"such as {min(unknown)}."
            )
        # No figure depends on it here, so a doubtful label is no reason to stop.
        labels = labels_of([unpatched, split])
        negative = (
            dataset.negative(labels) if options.negative else negative_label(labels, dataset.layout.format.negative)
        )
        files = dataset.open(name, split.offsets)
        records, release = corrected_records(files, _dropped(split.skipped) | corrections, negative, {})
        return replace(release, files=output_files(files, records, output)), input_paths(dataset)

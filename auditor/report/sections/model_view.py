"""What the model alone makes of the labels: its confusions, and cleanlab's noise matrix."""

from math import log1p

import msgspec

from auditor.errors import counted
from auditor.predictions.current import categories_of
from auditor.predictions.summaries import ConfidentJoint
from auditor.presentation.tables import Cell, Percent, Shaded, Share, Table
from auditor.report.document import Block, Section
from auditor.report.findings import Findings

TITLE = "The model's own view"
CONFUSED_LABELS, DRAWN_LABELS, NOISE_CELLS = 15, 10, 10
LEARNED = 20  # the right predictions of a label, below which cleanlab's threshold for it means little
MODEL_ALONE = "These figures do not measure the noise. They come from a model that learned from the noisy labels."


class Confusion(msgspec.Struct, frozen=True):
    """Among the labels that are in the most disagreements."""

    labels: list[str]
    counts: list[list[int]]  # [label][prediction]


def section(found: Findings) -> Section:
    if not found.predictions:
        return Section("model-view", TITLE, {"confusion": None, "cleanlab": None})
    pairs, noise = categories_of(found.store), found.predictions.noise
    missed, claimed = (pairs.groupby(side)["count"].sum() for side in ("label", "prediction"))
    right = found.label_counts.sub(missed, fill_value=0).astype(int)
    counts = pairs.set_index(["label", "prediction"])["count"].to_dict()
    counts |= {(label, label): count for label, count in right.items()}
    labels = missed.add(claimed, fill_value=0).nlargest(CONFUSED_LABELS).index.tolist()
    confusion = Confusion(labels, [[counts.get((label, other), 0) for other in labels] for label in labels])
    blocks: list[Block] = [_heatmap(found, confusion)]
    if noise:
        blocks.append(_noise_matrix(found, noise, set(right.index[right >= LEARNED])))
    return Section("model-view", TITLE, {"confusion": confusion, "cleanlab": noise}, blocks, caveats=(MODEL_ALONE,))


def _heatmap(found: Findings, confusion: Confusion) -> Table:
    labels = confusion.labels[:DRAWN_LABELS]
    counts = [[0 if at == own else row[at] for at in range(len(labels))] for own, row in enumerate(confusion.counts)]
    largest = log1p(max((count for row in counts for count in row), default=0))
    rows: list[list[Cell]] = [
        [found.relations.title(label), *(Shaded(count, log1p(count) / largest) if count else None for count in row)]
        for label, row in zip(labels, counts, strict=False)
    ]
    note = "Rows are labels, and columns are predictions. Agreements are left out, and shading is on a log scale."
    title = "Confusion among the labels with the most disagreements"
    return Table(title, ["Label", *(f"as {label}" for label in labels)], rows, note, "confusion")


def _noise_matrix(found: Findings, noise: ConfidentJoint, learned: set[str]) -> Table:
    measured = {(each.label, each.prediction): each.error_rate for each in found.categories[0]}
    kept = [cell for cell in noise.matrix if cell.label != cell.true and {cell.label, cell.true} <= learned]
    rows: list[list[Cell]] = [
        [
            cell.label,
            cell.true,
            found.pair_names(cell.label, cell.true),
            cell.count,
            Percent(cell.share_of_true),
            Share(measured.get((cell.label, cell.true))),
        ]
        for cell in kept[:NOISE_CELLS]
    ]
    note = (
        f"cleanlab flags {counted(noise.flagged, 'example')}, and estimates that {noise.estimated_wrong_share:.1%} of "
        f"the labels are wrong. It cannot judge a label that the model gets right fewer than {LEARNED} times, so such "
        "labels are left out here. The JSON report has the whole matrix."
    )
    columns = ["Label", "Estimated true", "Relations", "Examples", "Share of the true class", "Wrong, by reviews"]
    return Table("cleanlab's noise matrix: the largest cells", columns, rows, note, "noise-matrix", folded=True)

"""What is worked out from a model's probabilities: each example's likeliest labels, and cleanlab's counts."""

from typing import Any

import msgspec
import numpy as np
import pandas as pd

ALTERNATIVES = [f"relation_{rank}" for rank in range(1, 5)]
BATCH_ROWS = 20_000  # for cleanlab, which on a whole corpus would take a further gigabyte
COPIED_ROWS = 2_000  # of probabilities at once, since a row may have thousands of labels


class JointCell(msgspec.Struct, frozen=True):
    label: str
    true: str
    count: int
    share_of_true: float


class ConfidentJoint(msgspec.Struct, frozen=True):
    """cleanlab's count of examples by given and true label, with the largest cell first."""

    flagged: int
    estimated_wrong_share: float
    matrix: list[JointCell]


def summarise(given: pd.Series, labels: list[str], probabilities: np.ndarray, negative: str) -> pd.DataFrame:
    """A row per example, from its `given` label and `probabilities` [example, label].

    `prediction` is the likeliest label, and `confidence` its probability. `label_probability` is that of the given
    label, and `related_probability` that of any relation. `ALTERNATIVES` name the likeliest relations in order, or are
    empty, and `relation_probability` is that of the first.
    """
    given_codes = pd.Index(labels).get_indexer(given)
    pieces = []
    for start in range(0, len(given), COPIED_ROWS):
        batch = np.array(probabilities[start : start + COPIED_ROWS], order="C")
        rows = np.arange(len(batch))
        piece: dict[str, Any] = {
            "prediction": batch.argmax(1),
            "confidence": batch.max(1),
            "label_probability": batch[rows, given_codes[start : start + COPIED_ROWS]],
        }
        if negative in labels:
            batch[:, labels.index(negative)] = 0
        piece |= {"related_probability": batch.sum(1), "relation_probability": batch.max(1)}
        for name in ALTERNATIVES:
            best = batch.argmax(1)
            piece[name] = np.where(batch[rows, best] > 0, best, len(labels))
            batch[rows, best] = 0
        pieces.append(pd.DataFrame(piece))
    summary = pd.concat(pieces, ignore_index=True)
    names = pd.array([*labels, ""], dtype="str")
    return summary.assign(**{name: names[summary[name].to_numpy()] for name in ["prediction", *ALTERNATIVES]})


def other_relations(given: pd.Series, labels: list[str], probabilities: np.ndarray, negative: str) -> pd.DataFrame:
    """For each fact: the likeliest relation that its pair does not have, and its probability."""
    facts = given[given != negative]
    others = np.where(np.array(labels) == negative, 0, probabilities[facts.index])
    others[np.arange(len(facts)), pd.Index(labels).get_indexer(facts)] = 0
    table = pd.DataFrame({"other_relation": np.array(labels)[others.argmax(1)], "other_probability": others.max(1)})
    table = table.set_axis(facts.index)[others.any(1)].reindex(given.index)
    return table.fillna({"other_relation": "", "other_probability": 0})


def confident_learning(
    given: pd.Series, labels: list[str], probabilities: np.ndarray
) -> tuple[np.ndarray, ConfidentJoint]:
    """Flags [example] and the calibrated confident joint, from `probabilities` [example, label].

    An example counts for the likeliest label whose probability reaches that label's mean where it is given, and is
    flagged if neither that nor its likeliest label is its own (Northcutt, Jiang and Chuang 2021, as in cleanlab).
    A label that is never given has no such mean, so no example counts for it. It needs at least two labels.
    """
    from cleanlab.count import calibrate_confident_joint, compute_confident_joint

    codes = pd.Index(labels).get_indexer(given)
    counts = np.bincount(codes, minlength=len(labels))
    # cleanlab's thresholds: each label's mean probability where it is given, and out of reach where it never is.
    means = np.bincount(codes, probabilities[np.arange(len(codes)), codes], len(labels)) / counts.clip(1)
    thresholds = np.where(counts > 0, means.clip(2e-6), 2.0)
    joint = np.zeros((len(labels), len(labels)), int)
    flagged = np.zeros(len(codes), bool)
    confident = np.zeros(len(labels), int)
    for start in range(0, len(codes), BATCH_ROWS):
        batch, own = probabilities[start : start + BATCH_ROWS], codes[start : start + BATCH_ROWS]
        counted, off_diagonal = compute_confident_joint(
            own, batch, thresholds=thresholds, calibrate=False, return_indices_of_off_diagonals=True
        )
        joint += counted
        confident += np.bincount(own[(batch >= thresholds - 1e-6).any(1)], minlength=len(labels))
        flagged[start + off_diagonal] = batch[off_diagonal].argmax(1) != own[off_diagonal]
    # cleanlab gives each label at least one right example. That must happen once, and not in every batch.
    np.fill_diagonal(joint, 0)
    np.fill_diagonal(joint, (confident - joint.sum(1)).clip(1))
    joint = calibrate_confident_joint(joint, codes)
    totals = joint.sum(0)
    cells = [
        JointCell(labels[row], labels[true], int(joint[row, true]), float(joint[row, true] / totals[true]))
        for row, true in zip(*np.nonzero(joint), strict=True)
    ]
    cells.sort(key=lambda cell: -cell.count)
    return flagged, ConfidentJoint(int(flagged.sum()), float(1 - joint.trace() / joint.sum()), cells)

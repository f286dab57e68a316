"""How much of entailment's worth comes from the bundled wording, against sentences made from names alone."""

import shutil

import pandas as pd
from common import WORK, default_audit, show, truth
from sklearn.metrics import roc_auc_score

from auditor import Audit
from auditor.corpus.relations import Relations
from auditor.corpus.relations.guessing import guesses


def area_under_curve(audit: Audit) -> float:
    suspects = audit.suspects().assign(wrong=lambda table: truth("webred", table["id"])).dropna(subset="wrong")
    return roc_auc_score(suspects["wrong"], suspects["score"])


if __name__ == "__main__":
    bundled = default_audit("webred")
    plain = Audit(shutil.copytree(bundled.folder, WORK / "webred-names", dirs_exist_ok=True))
    labels = plain.examples["label"].unique()
    wording = [guesses(Relations("P0")[label].name)[0] for label in labels]
    pd.DataFrame({"id": labels, "wording": wording}).to_csv(WORK / "names.csv")
    plain.name_relations(WORK / "names.csv")
    show(
        "webred: ROC AUC",
        pd.Series({"bundled wording": area_under_curve(bundled), "names alone": area_under_curve(plain)}),
    )

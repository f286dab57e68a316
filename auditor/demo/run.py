"""A whole audit of the synthetic corpus, with its planted truth playing the reviewer."""

from pathlib import Path

import pandas as pd

from auditor.audit import Audit
from auditor.corpus.entity_types import CONTEXT_FILE
from auditor.demo.corpus import demo_corpus
from auditor.errors import AuditorError
from auditor.files.writing import write_json
from auditor.store.contents import Synthetic
from auditor.store.folder import Store
from auditor.store.ledger import SIMULATED

SENTENCES, SPOILT = 640, ("P47", "P36")
ESTIMATE_SAMPLE, BY_CATEGORY, REVIEWS = 150, 5, 80
RELEASE = Path("release", "sentences.json")


def holds_real_audit(audit: Audit) -> bool:
    about = audit.overview
    return about.dataset is not None and not about.is_demo


def run_demo(audit: Audit, report: Path) -> float:
    """Returns the true share of wrong labels, to set beside the estimate."""
    if holds_real_audit(audit):
        raise AuditorError(f"{audit.folder} holds a real audit. Give the demo its own folder with --audit DIR.")
    corpus, context, truth = demo_corpus(SENTENCES, spoilt=SPOILT)
    write_json(audit.folder / "demo" / "sentences.json", corpus)
    write_json(audit.folder / "demo" / CONTEXT_FILE, context)
    audit.load(audit.folder / "demo")
    Store(audit.folder).state.put(Synthetic())
    audit.disagreements()

    def review(sheet: pd.DataFrame) -> None:
        audit.verdicts(sheet.assign(verdict=sheet["id"].map(truth)), reviewer="a simulated reviewer", source=SIMULATED)

    review(audit.estimate_sample(ESTIMATE_SAMPLE))
    review(audit.sample(n=BY_CATEGORY))
    while (fixing := audit.fix(reviews=REVIEWS, seed=0)).to_review:
        review(fixing.sheet)
    audit.export(audit.folder / RELEASE, changes=audit.folder / RELEASE.with_name("changes.csv"))
    audit.report(report)
    examples = audit.examples
    return float((examples["label"] != examples["id"].map(truth)).mean())

"""Makes audits.zip: audits of files that are now read otherwise, each with verdicts and the release of them.

Run it in an empty folder, with version 0.3 (commit 75929ce) installed.
"""

import shutil
from pathlib import Path

import pandas as pd

from auditor import Audit

HERE = Path(__file__).parent
CASES = [
    "table-cp1250.csv",
    "bioc-ids-by-passage.xml",
    "bigbio-two-ids.jsonl",
    "bigbio-same-id.jsonl",
    "pubtator-bar-in-ids.txt",
    "pubtator-separate/abstracts.txt",
    "brat-attributes",
]

shutil.copytree(HERE.parent / "cases", "cases")
for case in CASES:
    folder = Path("audits", Path(case).parts[0])
    audit = Audit(folder / "audit").load(Path("cases", case))
    ids = audit.examples["id"].tolist()
    audit.verdicts(pd.DataFrame({"id": [ids[0], ids[-1]], "verdict": ["no_relation", "P17"]}).drop_duplicates("id"))
    audit.export(folder / "release")
    (folder / "release.card.md").unlink()
shutil.make_archive(str(HERE / "audits"), "zip", "audits")

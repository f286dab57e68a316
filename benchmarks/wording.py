"""`kbp` with its bundled wording, and with wording that is guessed from the labels' names. Usage: wording.py"""

import pandas as pd
from common import show
from detection import ours
from noisy_sets import noisy_set
from weights import unseen_weights

from auditor.signals.relation_table import relation_table

SETS = {"bundled": "kbp", "guessed": "kbp-guessed"}

if __name__ == "__main__":
    tables = {source: relation_table(noisy_set(name).store) for source, name in SETS.items()}
    show("kbp: wording", pd.concat({source: table[["wording", "support"]] for source, table in tables.items()}, axis=1))
    show("kbp", pd.DataFrame({source: ours(noisy_set(name), unseen_weights(name)) for source, name in SETS.items()}))

"""The experiments that were run on this audit."""

from auditor.presentation.experiments import experiment_table
from auditor.report.document import Section
from auditor.report.findings import Findings
from auditor.store.contents import Experiments


def section(found: Findings) -> Section:
    results = list(found.store.state.or_default(Experiments).results.values())
    return Section(
        "experiments",
        "What did the experiments show?",
        {"experiments": results},
        [block for result in results for block in (result.get("finding", ""), experiment_table(result))],
        {result["experiment"].capitalize(): result.get("finding", "") for result in results},
        rests_on_verdicts=False,
    )

"""The examples that someone is likely to look at, which are worth costly evidence."""

import numpy as np

from auditor.review.category_rates import example_rows
from auditor.review.policy import Decisions
from auditor.signals.listing import Listing
from auditor.store.folder import Store
from auditor.store.samples import read_samples


def rows_of_interest(store: Store, suspects: int) -> np.ndarray:
    """The sampled examples, those that the report shows, and the top suspects; 0 is all of them."""
    sampled = store.rows_of([id for sample in read_samples(store.database) for id in sample.examples])
    ranked = Listing(store).ranked(Decisions(store).taught())[: suspects or None]
    return np.unique(np.concatenate([sampled, example_rows(store), ranked]))

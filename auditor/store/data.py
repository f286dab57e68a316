"""Reading a stored table."""

from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq


def read_whole(path: Path) -> pd.DataFrame:
    """Picking rows from a column in several chunks would copy it each time, so they are joined once."""
    return pq.read_table(path).combine_chunks().to_pandas()

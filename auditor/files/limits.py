"""The largest input that is accepted. Each is far above any dataset that people have annotated."""

FILE_BYTES = 4 * 2**30
EXPANSION = 500  # times the compressed size; text reaches about 20
EXPANSION_FLOOR_BYTES = 64 * 2**20
FILES = 1_000
DOCUMENT_FILES = 100_000  # documents, where each has files of its own
SENTENCE_CHARACTERS = 100_000
SENTENCE_ENTITIES = 200  # where every pair of them is an example
LABELS = 5_000
DOCUMENT_ENTITIES = 1_000
DOCUMENT_PAIRS = 5_000_000  # of a split. 10,000 of DocRED's documents have about 4 million
TITLE_ROWS = 50
XLSX_ROWS, XLSX_CHARACTERS = 2**20, 2**15 - 1  # the format's own, the second for a cell


def most_expanded(size: int) -> int:
    return max(EXPANSION_FLOOR_BYTES, EXPANSION * size)

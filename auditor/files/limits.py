"""The largest input that is accepted. Each is far above any published dataset."""

FILE_BYTES = 4 * 2**30
EXPANSION = 500  # times the compressed size; text reaches about 20
EXPANSION_FLOOR_BYTES = 64 * 2**20
FILES = 1_000
SENTENCE_CHARACTERS = 100_000
LABELS = 5_000
DOCUMENT_ENTITIES = 1_000
TITLE_ROWS = 50

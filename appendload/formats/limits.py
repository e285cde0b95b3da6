"""Sizes past which a file fails, so that no file can exhaust memory or disk. `docs/files.md` states them."""

RECORD_BYTES = 16 << 20
COLUMNS = 5_000
JSON_DEPTH = 100
LINES_ABOVE_HEADER = 200
WORKBOOK_BYTES = 256 << 20
MARKUP_DEPTH = 100
XML_PATHS = 20_000
HTML_TABLES = 100_000
AVRO_BLOCK_BYTES = 64 << 20
ARCHIVE_MEMBERS = 10_000
NESTED_ARCHIVES = 3
UNPACKED_FLOOR = 512 << 20
UNPACKED_RATIO = 250

# Not limits: how much is read at a time.
BLOCK_BYTES = 8 << 20
BATCH_CELLS = 400_000

"""Lists the file formats."""

from appendload.formats.columnar.orc_table import ORC
from appendload.formats.columnar.parquet_table import PARQUET
from appendload.formats.file_format import Format
from appendload.formats.markup.html_table import HTML
from appendload.formats.markup.xml_table import XML
from appendload.formats.nested.avro_table import AVRO
from appendload.formats.nested.json_table import JSON
from appendload.formats.text.delimited import DELIMITED
from appendload.formats.workbook.excel import XLS, XLSX

# Binary formats are tried first, then text formats, each in this order. DELIMITED accepts any text, so it is last.
FORMATS: tuple[Format, ...] = (
    PARQUET,
    AVRO,
    ORC,
    XLSX,
    XLS,
    HTML,
    XML,
    JSON,
    DELIMITED,
)

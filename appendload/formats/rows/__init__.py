"""From rows of cells to records, for text, sheets and HTML alike: leaves out the lines that are not records."""

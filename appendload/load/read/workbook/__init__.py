"""xlsx and xls workbooks."""

"""JSON and Avro, whose records can hold others."""

"""CSV and xlsx tables, the ids and exams that their rows name, and data lists."""

from .table import TABLE_SUFFIXES, Table, read_table, read_text, write_table

__all__ = ["TABLE_SUFFIXES", "Table", "read_table", "read_text", "write_table"]

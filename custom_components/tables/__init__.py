"""CSV and xlsx tables, the ids and exams that their rows name, and data lists."""

from .columns import read_table
from .table import TABLE_SUFFIXES, Table, write_table
from .text import read_text

__all__ = ["TABLE_SUFFIXES", "Table", "read_table", "read_text", "write_table"]

"""Columns that are worked out by their `sql`."""

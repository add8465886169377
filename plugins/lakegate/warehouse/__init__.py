"""Summaries, checks and queries over the tables."""

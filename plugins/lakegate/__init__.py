"""Checks partner files against a contract, then loads them exactly once into Iceberg or says why not."""

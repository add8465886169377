"""What the names of samples show: which of them are data, and the `source.path` that they share."""

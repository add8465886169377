"""The model of a feed, read from its YAML file."""

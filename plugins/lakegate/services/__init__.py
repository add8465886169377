"""The outside world: storage, the catalog and notifications."""

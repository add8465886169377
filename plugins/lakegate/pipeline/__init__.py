"""The steps of a load. Each is a plain function from one manifest to the next."""

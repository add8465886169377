"""One contract for several samples. `drafting.py` runs the steps, and each other file is one of them."""

"""What a sample has in it: its header or records, its columns, and their types."""

"""Drafts a contract from one sample file, or from several."""

"""Reads the files that users bring, as they were saved."""

"""Spellings of a page's blocks."""

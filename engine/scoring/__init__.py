"""Scores a parser's Markdown against the truth, for `pagemill score` and for mining."""

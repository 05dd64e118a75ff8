"""Normalised edit distance."""

from collections.abc import Hashable, Sequence

from rapidfuzz.distance import Levenshtein


def ned(a: Sequence[Hashable], b: Sequence[Hashable]) -> float:
    """Edit distance over the longer length, in [0, 1]; 0 for two empty strings (WeVisDoc eq. 6)."""
    return Levenshtein.normalized_distance(a, b)

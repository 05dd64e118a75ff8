"""How far a share that was counted on a sample may be from the true one."""

from math import sqrt


def wilson_interval(hits: int, count: int, z: float) -> tuple[float, float]:
    middle = (hits + z**2 / 2) / (count + z**2)
    reach = z * sqrt(hits * (count - hits) / max(count, 1) + z**2 / 4) / (count + z**2)
    return max(0.0, middle - reach), min(1.0, middle + reach)

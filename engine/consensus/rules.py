"""The thresholds of the vote (docs/vote.md)."""

from pagemill.engine.settings import Settings, Share


class Vote(Settings):
    max_distance: Share = 0.05  # WeVisDoc's delta
    min_consensus: Share = 0.95  # NaviDC's tau

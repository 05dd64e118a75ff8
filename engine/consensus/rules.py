"""The thresholds of the vote (docs/recipes.md)."""

from pagemill.engine.settings import Settings, Share


class Vote(Settings):
    max_distance: Share = 0.05  # WeVisDoc's delta, between two readings of a page
    # NaviDC's tau, in each task's own measure.
    min_consensus: Share = 0.995
    min_ocr_consensus: Share = 0.95  # text-only readers slip more often
    min_teds: Share = 0.95
    min_cdm: Share = 1.0
    min_iou: Share = 0.5

"""The recipe's `[refresh]` (docs/operations.md)."""

from pagemill.engine.settings import Settings, Share


class Refresh(Settings):
    max_reject_share: Share = 0.2  # of a night's new inputs, that may be damaged
    max_agreement_fall: Share = 0.15  # in the share of new pages that the experts accept
    max_lost_share: Share = 0.5  # of the accepted pages, from one night to the next
    train: bool = True

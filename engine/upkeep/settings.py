"""The recipe's `[refresh]`."""

from pagemill.engine.settings import Settings


class Refresh(Settings):
    pass

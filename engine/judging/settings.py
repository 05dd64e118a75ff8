"""The recipe's `[self_judge]`."""

from pagemill.engine.settings import Settings


class SelfJudge(Settings):
    pass

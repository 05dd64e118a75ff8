"""The recipe's `[diagnosis]`."""

from pagemill.engine.settings import Settings, Share, Size


class Diagnosis(Settings):
    clusters: Size = 16
    probe_samples: Size = 1000
    mining_samples: Size = 5000
    eval_samples: Size = 1000
    max_tokens: Size = 4096
    hard_error: Share = 0.2

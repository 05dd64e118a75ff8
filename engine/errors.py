"""The three ways in which work fails, each with its own consequence."""


class UserError(Exception):
    """A mistake that the user can mend. The message is one line: the cause, then the fix."""


class Outage(Exception):
    """A service or worker failed. Nothing is committed, so the next run tries again."""


class Rejected(Exception):
    """One file, page or view is unusable. It becomes a reject row and the run goes on."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

"""The screen path: a page shown on a display, and photographed."""

from pagemill.engine.degrade.photo import photograph as recapture

__all__ = ["recapture"]

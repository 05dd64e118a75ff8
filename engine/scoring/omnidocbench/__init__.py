"""OmniDocBench v1.6's end-to-end protocol, faults included, so that scores compare with papers'.

The thresholds and word lists in this package are v1.6's, not ours to tune. Where v1.6 gives up
after a wall-clock timeout, this stops at a fixed amount of work instead.
"""

"""Releases filled to a budget of supervised tokens."""

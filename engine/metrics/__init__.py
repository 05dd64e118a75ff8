"""Distances between a reading and a target."""

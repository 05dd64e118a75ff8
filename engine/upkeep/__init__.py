"""Keeps a store in service: the refresh, its gates, forgetting and collecting."""

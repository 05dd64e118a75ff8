"""Prefect flows and the shipped recipes: order and fan-out only."""

"""The method, in plain functions: no Prefect, Ray or torch."""

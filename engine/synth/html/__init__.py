"""The user's own HTML as pages with exact targets (docs/synthesis.md)."""

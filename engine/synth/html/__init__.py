"""The user's own HTML as pages with exact targets (docs/html.md)."""

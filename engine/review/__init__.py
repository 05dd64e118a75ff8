"""What becomes of disputed pages: a stronger model, then people (docs/labelling.md)."""

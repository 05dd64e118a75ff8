"""Views of a page as a scanner or a camera would capture it (WeVisDoc 3.2)."""

"""Training samples, as views of a page's blocks."""

"""Does Stage II beat plain replay at equal tokens? See docs/benchmarks.md."""

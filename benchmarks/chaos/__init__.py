"""Behind `make chaos`: seeded faults in real runs, which change no result (docs/operations.md)."""

"""Behind `make chaos`: seeded faults in real runs, which must change no result (docs/chaos.md)."""

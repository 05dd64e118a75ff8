"""Where the student is weak, and which samples can mend it (WeVisDoc 3.3)."""

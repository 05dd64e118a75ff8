"""Page programs, compiled into an image and its exact target (WeVisDoc 3.2)."""

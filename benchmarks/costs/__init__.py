"""The cost of every command and stage, on a small input and on ten times that."""

"""Behind `make bench`. Each module's `rows` measures one subject."""

"""Behind `make bench`. Each module's `rows` measures one subject."""

import pagemill.models  # noqa: F401 (it silences telemetry, so it must come before transformers)

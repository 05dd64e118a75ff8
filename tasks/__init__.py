"""One thin Prefect task per stage, and the one place that hands shards to Ray."""

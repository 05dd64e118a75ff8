"""The single-stage commands' work, from folder to folder, with neither Prefect nor Ray."""

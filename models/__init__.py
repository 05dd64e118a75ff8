"""Whatever runs a model: the experts, the student and its trainer."""

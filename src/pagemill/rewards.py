"""Reward functions for any trainer; they import no torch (docs/training.md)."""

from pagemill.engine.rewards import formula_reward, score, table_reward, task_reward, text_reward

__all__ = ["formula_reward", "score", "table_reward", "task_reward", "text_reward"]

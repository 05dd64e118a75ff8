"""A cache of keys and values that grows in place.

transformers' dynamic cache copies itself for every token, which on a CPU is a seventh of the time
of decoding. Its static one attends over all the room that it has, used or not.
"""

from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

_ROOM = 256  # tokens between two copies


class _GrowingLayer(DynamicLayer):
    """For greedy decoding only, which never reorders or drops a row."""

    rooms: tuple[torch.Tensor, ...] = ()

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        start = self.get_seq_length()
        end = start + key_states.shape[-2]
        if self.rooms and end <= self.rooms[0].shape[-2]:
            for room, states in zip(self.rooms, (key_states, value_states), strict=True):
                room[..., start:end, :] = states
        else:
            held = super().update(key_states, value_states)
            self.rooms = tuple(torch.nn.functional.pad(each, (0, 0, 0, _ROOM)) for each in held)
        self.keys, self.values = (room[..., :end, :] for room in self.rooms)
        return self.keys, self.values


def growing_cache(model: Any) -> DynamicCache:
    cache = DynamicCache(config=model.config)
    cache.layers = [
        _GrowingLayer() if type(each) is DynamicLayer else each for each in cache.layers
    ]
    return cache

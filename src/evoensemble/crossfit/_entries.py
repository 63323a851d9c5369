"""A job's result as bytes: JSON and raw arrays, with skops for a user's own estimator."""

import io
import json
from collections.abc import Collection
from dataclasses import fields
from typing import Any

import numpy as np

from evoensemble._records import RECORDS, TAGS
from evoensemble.learners._trusted import ALLOWED_TYPES


def pack(value: Any, own_types: Collection[str]) -> bytes:
    """Raises an error for what `unpack`, trusting the same types, would refuse."""
    arrays: list[np.ndarray] = []
    places: dict[int, int] = {}

    def placed(array: np.ndarray) -> int:
        if places.setdefault(id(array), len(arrays)) == len(arrays):
            arrays.append(array)
        return places[id(array)]

    def encoded(value: Any) -> Any:
        if isinstance(value, np.generic):
            return encoded(value.item())
        if isinstance(value, bool | int | float | str | None):
            return value
        if type(value) is tuple:
            return [encoded(item) for item in value]
        if type(value) is dict:
            return {"dict": encoded(tuple(value.items()))}
        if isinstance(value, np.ndarray):
            return {"array": placed(value)}
        if type(value) in TAGS:
            content = {field.name: getattr(value, field.name) for field in fields(value)}
            return {"record": TAGS[type(value)], "fields": encoded(content)}
        from skops import io as skops

        stored = skops.dumps(value)
        skops.loads(stored, trusted=[*ALLOWED_TYPES, *own_types])
        return {"skops": placed(np.frombuffer(stored, np.uint8))}

    stream = io.BytesIO()
    stream.write(json.dumps([encoded(value), len(arrays)]).encode() + b"\n")
    for array in arrays:
        np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


def unpack(content: bytes, own_types: Collection[str]) -> Any:
    stream = io.BytesIO(content)
    root, n_arrays = json.loads(stream.readline())
    arrays = [np.lib.format.read_array(stream, allow_pickle=False) for _ in range(n_arrays)]

    def decoded(tree: Any) -> Any:
        match tree:
            case list():
                return tuple(map(decoded, tree))
            case {"dict": pairs}:
                return dict(decoded(pairs))
            case {"array": place}:
                return arrays[place]
            case {"record": tag, "fields": named}:
                built = RECORDS[tag](**decoded(named))
                getattr(built, "check", lambda: None)()
                return built
            case {"skops": place}:
                from skops import io as skops

                return skops.loads(arrays[place].tobytes(), trusted=[*ALLOWED_TYPES, *own_types])
        return tree

    return decoded(root)

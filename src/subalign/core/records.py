"""Nested dataclasses of arrays as a JSON tree and a flat table of arrays. No code is stored."""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from subalign.core.storage import Arrays


def flatten(value: object, arrays: Arrays) -> Any:
    """The JSON form of `value`. Its arrays go into `arrays`, each once."""
    if isinstance(value, np.ndarray):
        name = next((name for name, held in arrays.items() if held is value), str(len(arrays)))
        arrays[name] = value
        return {"$array": name}
    if is_dataclass(value):
        members = {f.name: flatten(getattr(value, f.name), arrays) for f in fields(value)}
        return {"$type": type(value).__name__, **members}
    if isinstance(value, list | tuple):
        return [flatten(item, arrays) for item in value]
    if isinstance(value, dict):
        return {key: flatten(item, arrays) for key, item in value.items()}
    return value


def restore(tree: Any, arrays: Arrays, types: Iterable[type]) -> Any:
    """The inverse of `flatten`. Only the given types are ever constructed."""
    by_name = {kind.__name__: kind for kind in types}

    def build(node: Any) -> Any:
        if isinstance(node, list):
            return [build(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$array" in node:
            return arrays[node["$array"]]
        members = {key: build(item) for key, item in node.items() if key != "$type"}
        return by_name[node["$type"]](**members) if "$type" in node else members

    return build(tree)

"""Reading JSON that a harness or a provider wrote, and which may therefore have any shape."""

from lorimer.records import Json

Object = dict[str, Json]


def field(value: Json, *path: str) -> Json:
    """The value at a path of keys, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def members(value: Json) -> Object:
    """A copy of an object, or an empty one in place of anything else."""
    return dict(value) if isinstance(value, dict) else {}


def objects(value: Json) -> list[Object]:
    """The objects in a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def count(value: Json, *path: str) -> int:
    """The positive whole number at a path of keys, or 0."""
    found = field(value, *path)
    return found if type(found) is int and found > 0 else 0

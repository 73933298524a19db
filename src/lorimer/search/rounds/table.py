"""The `[strategy]` table of lorimer.toml: a preset, and what is changed in it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from pkgutil import resolve_name
from typing import Any, get_type_hints

from pydantic import create_model

from lorimer.errors import InputError, nearest
from lorimer.parsing import validate
from lorimer.search.rounds.parts import Curriculum, Judge, Orchestrator, Population, Rounds
from lorimer.search.rounds.presets import PARTS, PRESETS
from lorimer.search.rounds.program import Program

_KINDS: dict[str, type] = {
    "curriculum": Curriculum,
    "population": Population,
    "judge": Judge,
    "orchestrator": Orchestrator,
}


def from_table(table: Mapping[str, Any]) -> Program:
    settings = dict(table)
    name = settings.pop("preset", None)
    if not isinstance(name, str) or name not in PRESETS:
        raise InputError(f"[strategy]: preset is {name!r}. Name the one to start from. {nearest(str(name), PRESETS)}")
    preset = PRESETS[name]
    kinds = [kind for kind in _KINDS if kind in settings] if isinstance(preset, Rounds) else []
    parts = {kind: _part(kind, settings.pop(kind), getattr(preset, kind)) for kind in kinds}
    return replace(preset, **parts, **_checked(type(preset), settings, "[strategy]"))


def _part(kind: str, given: Any, present: Any) -> Any:
    """A name, or a table of settings with a `name` unless they are for the preset's own part."""
    place = f"[strategy.{kind}]"
    settings = dict(given) if isinstance(given, dict) else {"name": given}
    if "name" not in settings and present:
        return replace(present, **_checked(type(present), settings, place))
    name = str(settings.pop("name", ""))
    if (kind, name) == ("orchestrator", "none"):
        return None
    if name not in PARTS[kind] and ":" not in name:
        raise InputError(f"{place}: there is no {kind} {name!r}. {nearest(name, PARTS[kind])}")
    try:
        found = PARTS[kind].get(name) or resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{place}: {name!r} cannot be imported ({error}). Install it, or set PYTHONPATH.") from None
    if not (isinstance(found, type) and issubclass(found, _KINDS[kind])):
        raise InputError(f"{place}: {name!r} is not a {kind}. Subclass lorimer.search.rounds.{_KINDS[kind].__name__}.")
    return found(**_checked(found, settings, place))


def _checked(kind: type, settings: Mapping[str, Any], place: str) -> dict[str, Any]:
    """Settings, held to the types of a dataclass's fields."""
    hints = get_type_hints(kind, include_extras=True)
    names = [field.name for field in fields(kind) if field.init] if is_dataclass(kind) else []
    shape: dict[str, Any] = {name: (Any if name in _KINDS else hints[name], None) for name in names}
    checked = validate(create_model(kind.__name__, **shape), settings, place)
    return {name: getattr(checked, name) for name in settings}

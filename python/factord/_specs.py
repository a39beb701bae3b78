"""Settings, from plain dicts and lists."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from google.protobuf import json_format
from google.protobuf.message import Message

from factord import v1
from factord.errors import InvalidArgument

# A device or one for each replica, by group; or one map for each replica.
Placement = Mapping[str, str | Sequence[str]] | Sequence[Mapping[str, str]]

_Message = TypeVar("_Message", bound=Message)


def _plain(value: Any) -> Any:
    """As JSON would have it."""
    if isinstance(value, Message):
        return json_format.MessageToDict(value)
    if isinstance(value, Mapping):
        return {key: _plain(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(member) for member in value]
    if isinstance(value, type):  # Such as np.float32, which names a precision.
        return value.__name__
    return value.tolist() if hasattr(value, "tolist") else value


def _checked(kind: Any, fields: Any, place: str) -> dict[str, Any]:
    """With short names spelt out. protobuf's own complaints would name no fix."""
    if not isinstance(fields, Mapping):
        raise InvalidArgument(f"{place} is {fields!r}; give a dict of {list(kind.fields_by_name)}")
    checked = {}
    for name, value in fields.items():
        field = kind.fields_by_name.get(name) or kind.fields_by_camelcase_name.get(name)
        if field is None:
            raise InvalidArgument(f"{place} has no {name!r}; it has {list(kind.fields_by_name)}")
        if value is not None:
            checked[name] = _checked_value(field, value)
    return checked


def _checked_value(field: Any, value: Any) -> Any:
    kind = field.message_type
    if isinstance(value, list):
        return [_checked_value(field, member) for member in value]
    if field.enum_type is not None and isinstance(value, str):
        prefix = f"{field.enum_type.name.upper()}_"
        names = [known.name.removeprefix(prefix).lower() for known in field.enum_type.values]
        short = value.removeprefix(prefix).lower()
        if short not in names:
            raise InvalidArgument(f"{field.name} is {value!r}; give one of {names[1:]}")
        return prefix + short.upper()
    if kind is None or kind.GetOptions().map_entry:
        return value
    if isinstance(value, str) and kind.name in ("Optimizer", "Merger"):
        value = {value: {}} if kind.name == "Optimizer" else {"name": value}
    return _checked(kind, value, field.name)


def parse(message: _Message, fields: Mapping[str, Any]) -> _Message:
    """Also takes an enum, an optimizer or a merger by its short name."""
    checked = _checked(message.DESCRIPTOR, _plain(fields), f"a {message.DESCRIPTOR.name}")
    try:
        return json_format.ParseDict(checked, message)
    except (json_format.ParseError, TypeError) as failure:
        raise InvalidArgument(" ".join(str(failure).split())) from None


def placement_of(placement: Placement | v1.Placement | None, **rest: Any) -> v1.Placement | None:
    if isinstance(placement, v1.Placement):
        rest = json_format.MessageToDict(placement) | rest
    elif isinstance(placement, Mapping):
        rest["groups"] = {
            group: {"devices": [devices] if isinstance(devices, str) else devices}
            for group, devices in placement.items()
        }
    elif placement is not None:
        rest["per_replica"] = [{"groups": groups} for groups in placement]
    return parse(v1.Placement(), rest) if rest else None


def model_spec(fields: Mapping[str, Any]) -> v1.ModelSpec:
    """Some fields of `placement` and of `blend` may stand beside those."""
    fields = dict(fields)
    rest = {name: fields.pop(name) for name in ("replicas", "workloads") if name in fields}
    fields["placement"] = placement_of(fields.get("placement"), **rest)
    goal, tower_steps = fields.pop("goal", None), fields.pop("tower_steps", None)
    spec = parse(v1.ModelSpec(), fields)
    if goal is not None:
        spec.blend.goal = str(goal)
    if tower_steps is not None:
        parse(spec.blend, {"tower_steps": tower_steps})
    return spec

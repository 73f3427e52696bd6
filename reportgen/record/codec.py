"""Conversion between `Record` and strict JSON data, in which a non-finite float is null."""

import math
from datetime import date, datetime, time, timedelta
from typing import Any

import msgspec
import numpy as np
from msgspec import inspect

from reportgen.record.analysis import Record

_LABEL_TYPES = (bytes, date, datetime, time, timedelta)


def serialize_record(record: Record) -> dict[str, Any]:
    """Return `record` as dicts, lists and JSON scalars, under the stored keys."""
    # Dates are passed through, so that such a row label is stored as it is displayed.
    data = msgspec.to_builtins(record, builtin_types=_LABEL_TYPES, enc_hook=_convert_scalar)
    return dict(_to_strict_json(data))


def decode_record(data: dict[str, Any]) -> Record:
    """Validate parsed JSON, ignoring unknown keys. Raises `msgspec.ValidationError`."""
    return msgspec.convert(_restore_nan(data, inspect.type_info(Record)), Record)


def build_schema() -> dict[str, Any]:
    """Generate the JSON schema (draft 2020-12) of the record."""
    schema = _allow_null_numbers(msgspec.json.schema(Record))
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _convert_scalar(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else str(value)


def _to_strict_json(value: Any) -> Any:
    match value:
        case float():
            return float(value) + 0.0 if math.isfinite(value) else None  # + 0.0 normalizes -0.0
        case None | str() | int():
            return value
        case dict():
            return {key: _to_strict_json(item) for key, item in value.items()}
        case list() | tuple():
            if {*map(type, value)} == {float} and math.isfinite(sum(value)):  # a matrix row
                return [item + 0.0 for item in value]
            return [_to_strict_json(item) for item in value]
    return str(value)


def _restore_nan(value: Any, annotation: inspect.Type) -> Any:
    """Replace null with NaN in each `float` field that does not allow None."""
    match annotation, value:
        case inspect.FloatType(), None:
            return math.nan
        case inspect.Metadata(type=inner), _:
            return _restore_nan(value, inner)
        case inspect.UnionType(types=members), dict() | list():
            for member in members:
                value = _restore_nan(value, member)
        case inspect.StructType(fields=fields), dict():
            types = {field.encode_name: field.type for field in fields}
            return {key: _restore_nan(value[key], types[key]) for key in value if key in types}
        case inspect.DictType(value_type=inner), dict():
            return {key: _restore_nan(item, inner) for key, item in value.items()}
        case inspect.CollectionType(item_type=inner), list():
            return [_restore_nan(item, inner) for item in value]
    return value


def _allow_null_numbers(schema: Any) -> Any:
    if isinstance(schema, list | tuple):
        return [_allow_null_numbers(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    nullable = {"type": ["number", "null"]} if schema.get("type") == "number" else {}
    return {key: _allow_null_numbers(item) for key, item in schema.items()} | nullable

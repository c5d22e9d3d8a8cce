"""Checking an object's types and dropping the fields that nothing reads, in one pass.

A shape is a literal that looks like the data: `{"name": str, "values": [str]}`. What comes out has
exactly those types and no nulls, so the code that reads it needs no checks of its own.
"""

from functools import cached_property
from typing import Any, NamedTuple, cast

from pydantic_core import SchemaValidator, ValidationError, core_schema

from zonefix_cluster.snapshot.validation import InputError as InputError
from zonefix_core.documents import Json, clip, dotted

_NUMBER = r"[+-]?([0-9]{1,30}(\.[0-9]{0,30})?|\.[0-9]{1,30})"
_EXPECTED = {
    "missing": "is missing",
    "dict_type": "should be a mapping",
    "list_type": "should be a list",
    "string_type": "should be text",
    "int_type": "should be a whole number",
    "bool_type": "should be true or false",
}


class Required(NamedTuple):
    shape: Any


class MapOf(NamedTuple):
    shape: Any


class Scalar(NamedTuple):
    schema: core_schema.CoreSchema
    problem: str


QUANTITY = Scalar(
    core_schema.union_schema(
        [
            core_schema.str_schema(pattern=f"^{_NUMBER}([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{{1,2}})?$", strict=True),
            core_schema.int_schema(strict=True, ge=0, le=2**64),
            core_schema.float_schema(strict=True, ge=0, le=2.0**64),
        ],
        mode="left_to_right",
    ),
    "should be a quantity, such as 500m or 2Gi",
)
TIME = Scalar(
    core_schema.str_schema(pattern=r"^[0-9]{4}(-[0-9]{2}){2}T[0-9]{2}(:[0-9]{2}){2}(\.[0-9]+)?Z$", strict=True),
    "should be a time, such as 2026-01-31T12:00:00Z",
)
_PLAIN: dict[type, core_schema.CoreSchema] = {
    str: core_schema.str_schema(strict=True),
    int: core_schema.int_schema(strict=True),
    bool: core_schema.bool_schema(strict=True),
}


def _schema(shape: Any) -> core_schema.CoreSchema:
    if isinstance(shape, dict):
        fields = {
            name: core_schema.typed_dict_field(_schema(inner), required=isinstance(inner, Required))
            for name, inner in shape.items()
        }
        return core_schema.typed_dict_schema(fields, strict=True, extra_behavior="ignore")
    if isinstance(shape, list):
        return core_schema.list_schema(_schema(shape[0]), strict=True)
    if isinstance(shape, Required):
        return _schema(shape.shape)
    if isinstance(shape, MapOf):
        return core_schema.dict_schema(values_schema=_schema(shape.shape), strict=True)
    if isinstance(shape, Scalar):
        return core_schema.custom_error_schema(shape.schema, "scalar", custom_error_message=shape.problem)
    return _PLAIN[shape]


def _without_nulls(value: Any, depth: int = 20) -> Any:
    if depth and isinstance(value, dict):
        return {key: _without_nulls(each, depth - 1) for key, each in value.items() if each is not None}
    if depth and isinstance(value, list):
        return [_without_nulls(each, depth - 1) for each in value]
    return value


class Reader:
    def __init__(self, shape: Json) -> None:
        self._shape = shape

    @cached_property
    def _validator(self) -> SchemaValidator:
        return SchemaValidator(_schema(self._shape))

    def read(self, value: object) -> Json:
        """A copy of the fields in the shape."""
        try:
            kept = self._validator.validate_python(value)
        except ValidationError:
            try:
                # Null means absent. It is rare in the fields that we read, so only then is it looked for.
                kept = self._validator.validate_python(_without_nulls(value))
            except ValidationError as error:
                first = error.errors(include_input=False, include_url=False)[0]
                problem = _EXPECTED.get(first["type"], first["msg"].replace("Input should", "should"))
                raise InputError(f"{clip(dotted(first['loc']), 200) or 'it'} {problem}") from None
        return cast(Json, kept)

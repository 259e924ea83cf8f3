"""Reads the JSON report of a comparison that ran elsewhere, and may hold anything."""

import json
from pathlib import Path
from typing import Any, NoReturn

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from ..stats.rule import Verdict
from ..support.errors import Error
from .conclusion import FORMAT, Report

MOST_BYTES = 2**24
LARGEST = 1e100

Schema = dict[str, Any]


class UnusableReportError(Error):
    """The message may quote the file."""


def _object(optional: Schema | None = None, /, **fields: Schema) -> Schema:
    return {"type": "object", "required": list(fields), "properties": fields | (optional or {})}


def _list(items: Schema, **limits: int) -> Schema:
    return {"type": "array", "items": items, **limits}


def _or_null(schema: Schema) -> Schema:
    return schema | {"type": [schema["type"], "null"]}


TEXT, FLAG = {"type": "string"}, {"type": "boolean"}
NUMBER = {"type": "number", "minimum": -LARGEST, "maximum": LARGEST}
COUNT = {"type": "integer", "minimum": 0, "maximum": LARGEST}
SECONDS = NUMBER | {"minimum": 0}
RATIO = _or_null(NUMBER | {"exclusiveMinimum": 0})
BOTH = _list(NUMBER, minItems=2, maxItems=2)
# It ends up as a word of a command, so it must not pass for an option.
NAME = {"type": "string", "pattern": r"^\w"}
HASH = {"type": "string", "pattern": "^[0-9a-f]{40}$", "maxLength": 40}
SIDE = _object(commit=HASH, label=TEXT, revision=TEXT, tensordict=_or_null(TEXT))
SUSPECT = _object(
    function=TEXT,
    file=TEXT,
    line=COUNT,
    code={"enum": ["", "new", "gone", "edited"]},
    base_calls=NUMBER,
    head_calls=NUMBER,
    share=NUMBER,
    around=_or_null(TEXT),
)
WHY = _object(
    python_calls=BOTH,
    tensor_operations=_or_null(BOTH),
    functions=_list(SUSPECT, maxItems=10),
    main_process_only=FLAG,
)
CASE = _object(
    name=NAME,
    verdict={"enum": list(map(str, Verdict))},
    ratio=RATIO,
    low=RATIO,
    high=RATIO,
    reason=TEXT,
    unit=TEXT,
    base=_or_null(NUMBER),
    head=_or_null(NUMBER),
    pairs=COUNT,
    seconds=SECONDS,
    why=_or_null(WHY),
) | {"if": _object(low=NUMBER), "then": _object(high=NUMBER)}
PLAN = _list({"type": "object", "propertyNames": NAME, "additionalProperties": _list(TEXT)})
COMPARED = _object(format={"const": FORMAT}, base=SIDE, head=SIDE, notes=_list(TEXT))
MEASURED = _object(
    {
        "shard": _object(number=COUNT | {"minimum": 1}, plan=PLAN),
        "shards": _list(_object(number=COUNT, missing=FLAG), maxItems=1000),
    },
    cases=_list(CASE),
    floor=NUMBER,
    margin=NUMBER,
    quick=FLAG,
    interrupted=FLAG,
    seconds=SECONDS,
    machine=TEXT,
    repository=TEXT,
    torch=TEXT,
    device={"enum": ["cpu", "cuda"]},
    variables={"type": "object", "additionalProperties": TEXT},
)
IDENTICAL = _object(identical={"const": True}, cases=_list({}, maxItems=0)) | {
    "not": {"required": ["shard"]}
}
SCHEMA = {
    "type": "object",
    "if": {"required": ["error"]},
    "then": _object(error=TEXT),
    "else": COMPARED | {"if": {"required": ["identical"]}, "then": IDENTICAL, "else": MEASURED},
}


def read(path: Path) -> Report:
    """It has an `error`, or is of `identical` Builds, or has every field that is shown."""
    try:
        with path.open("rb") as file:
            raw = file.read(MOST_BYTES + 1)
        if len(raw) > MOST_BYTES:
            raise ValueError(f"it is larger than {MOST_BYTES // 2**20} MB")
        report = json.loads(raw, parse_constant=_refuse)
        if fault := best_match(Draft202012Validator(SCHEMA).iter_errors(report)):
            raise ValueError(f"at {fault.json_path[:200]}, {fault.message[:200]}")
    except FileNotFoundError:
        raise UnusableReportError(f"The report {path} is missing.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise UnusableReportError(f"{path} is no report of `asv continuous`: {error}") from None
    return report


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"it holds {constant}")

"""One settings type for the command line, TOML files and Python."""

import difflib
import math
import os
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAliasType, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta, Struct

from reportgen.core import formatting
from reportgen.core.errors import InputError

type Probability = Annotated[float, Meta(gt=0, lt=1)]
type Positive = Annotated[float, Meta(gt=0)]
type Colour = Annotated[str, Meta(pattern=r"\A#[0-9a-fA-F]{6}\Z")]
# Settings that name a file. In a TOML file they are relative to that file.
PATH_SETTINGS = ("predict", "test", "templates", "logo", "previous")
_FILE_SETTINGS = (*PATH_SETTINGS, "word_template", "sign")  # and those not in the record
_LIST_SETTINGS = ("x", "missing", "not_missing", "email_to")


class Thresholds(Struct, frozen=True, forbid_unknown_fields=True):
    """A verdict needs evidence and size. p values allow for the number of tests."""

    p_caution: Probability = 0.025
    p_violated: Probability = 0.004
    bend_caution: Positive = 0.15  # nonlinearity, in residual standard deviations
    bend_violated: Positive = 0.25
    spread_caution: Positive = 1.3  # largest over smallest residual standard deviation
    spread_violated: Positive = 1.7
    correlation_caution: Positive = 0.1  # residual autocorrelation
    correlation_violated: Positive = 0.2
    shape_caution: Positive = 0.012  # 1 - W of Shapiro and Wilk
    shape_violated: Positive = 0.03
    shift_caution: Positive = 1.0  # of a coefficient without a few rows, in standard errors
    shift_violated: Positive = 2.0
    inflation_caution: Positive = 1.15  # residual standard deviation, with over without
    inflation_violated: Positive = 1.5
    vif_caution: Positive = 5.0
    vif_violated: Positive = 10.0


class Criteria(Struct, frozen=True, forbid_unknown_fields=True):
    """What the reported model must meet. A failure sets the exit status."""

    min_rows: int | None = None
    min_r2: float | None = None
    min_adj_r2: float | None = None
    max_vif: float | None = None
    max_cv_rmse: float | None = None  # a share of the mean response: 0.25 is 25%
    max_nmbe: float | None = None  # absolute value, also a share of the mean response
    max_p: float | None = None
    no_violations: bool = False


class Settings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    formula: str | None = None
    y: str | None = None
    x: tuple[str, ...] = ()
    time: str | None = None
    weights: str | None = None  # a column or an expression
    where: str | None = None
    cluster: str | None = None
    errors: Literal["auto", "classical", "hc3", "cluster", "autoregressive"] = "auto"
    family: Literal["auto", "gaussian", "binomial", "poisson", "negative_binomial"] = "auto"
    id: str | None = None

    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()  # suspected missing-value codes that are real values

    predict: Any = None  # a path or, from Python, a DataFrame
    test: Any = None
    previous: str | None = None  # an earlier report or, for a batch, output directory
    test_where: str | None = None
    model: Literal["recommended", "specified"] = "recommended"
    rank_by: Literal["r2", "r2-original", "cv"] = "r2"
    focus: str | None = None
    keep_form: bool = False
    calibration: bool = False
    fail_on: Literal["caution", "violated"] | None = None
    thresholds: Thresholds = Thresholds()
    criteria: Criteria = Criteria()

    title: str | None = None
    organisation: str | None = None
    logo: str | None = None
    accent: Colour = "#1f5a85"
    paper: Literal["a4", "letter"] = "a4"
    labels: dict[str, str] = {}
    units: dict[str, str] = {}
    notes: str | None = None
    prepared_by: str | None = None
    reviewed_by: str | None = None
    document_number: str | None = None
    templates: str | None = None
    word_template: str | None = None  # a .docx or .dotx; never in the record
    all_plots: bool = False
    redact: bool = False

    email_to: tuple[str, ...] = ()
    sign: str | None = None  # a PKCS #12 file; never in the record


_TABLE_SETTINGS: dict[str, tuple[type[Struct], str]] = {
    "thresholds": (Thresholds, "threshold"),
    "criteria": (Criteria, "criterion"),
}
# Inclusive. Outside its range a criterion always passes or always fails.
_CRITERION_RANGES = {
    "min_rows": (0, math.inf),
    "min_r2": (0, 1),
    "min_adj_r2": (0, 1),
    "max_vif": (1, math.inf),
    "max_cv_rmse": (0, 1),
    "max_nmbe": (0, 1),
    "max_p": (0, math.nextafter(1, 0)),
}


def make_settings(options: Mapping[str, Any]) -> Settings:
    """Check options by name and type. `config` names a TOML file that the others override."""
    values = {name: value for name, value in options.items() if value is not None}
    if config := values.pop("config", None):
        values = merge_options(resolve_config_paths(config, read_toml(config)), values)
    _require_known(values, Settings, "setting")
    for name, (struct_type, noun) in _TABLE_SETTINGS.items():
        if isinstance(values.get(name), Mapping):
            _require_known(values[name], struct_type, noun)
    values = {name: _normalize_option(name, value) for name, value in values.items()}
    _require_utf8(values)
    settings = convert_options(values, Settings)
    _validate_criteria(settings.criteria)
    return settings


def _require_utf8(values: Mapping[str, Any]) -> None:
    """A command-line argument in another encoding arrives with lone surrogates."""
    for name in (name for name in values if name not in _FILE_SETTINGS):
        try:
            msgspec.json.encode(values[name], enc_hook=repr)
        except UnicodeEncodeError:
            raise InputError(f"bad setting {name}: {values[name]!r} is not valid UTF-8") from None


def _validate_criteria(criteria: Criteria) -> None:
    """Not a constraint of `Criteria`, because a saved record with any value must still decode."""
    for name, (minimum, maximum) in _CRITERION_RANGES.items():
        value = getattr(criteria, name)
        if value is None or (math.isfinite(value) and minimum <= value <= maximum):
            continue
        expected = "a fraction between 0 and 1" if maximum <= 1 else f"at least {minimum:g}"
        hint = f"; for {value:g}%, write {value / 100:g}" if maximum <= 1 <= value <= 100 else ""
        raise InputError(f"criterion {name} must be {expected}, not {value:g}{hint}")


def convert_options[S: Struct](options: Mapping[str, Any], struct_type: type[S]) -> S:
    try:
        return msgspec.convert(options, struct_type, strict=False)
    except msgspec.ValidationError as error:
        problem, _, location = str(error).partition(" - at `$.")
        name = location.rstrip("`")
        if choices := _get_choices(get_type_hints(struct_type).get(name)):
            problem = f"choose {formatting.format_list(choices, last='or')}, not {options[name]!r}"
        elif name == "accent":
            problem = f"write a colour as #1f5a85, not {options[name]!r}"
        raise InputError(f"bad setting {name}: {problem}") from None


def _get_choices(annotation: Any) -> list[str]:
    if isinstance(annotation, TypeAliasType):
        return _get_choices(annotation.__value__)
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in _get_choices(part)]


def _require_known(values: Mapping[str, Any], struct_type: type[Struct], noun: str) -> None:
    known = struct_type.__struct_fields__
    for name in (name for name in values if name not in known):
        matches = difflib.get_close_matches(str(name), known, n=1)
        hint = f"did you mean {matches[0]!r}?" if matches else f"there are {', '.join(known)}"
        raise InputError(f"no {noun} {name!r}; {hint}")


def merge_options(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """Tables such as `labels` are merged; one way of stating the model replaces the other."""
    replaced_keys = ("formula", "y", "x") if "formula" in upper or "y" in upper else ()
    merged = {name: value for name, value in lower.items() if name not in replaced_keys}
    for name, value in upper.items():
        are_tables = isinstance(merged.get(name), dict) and isinstance(value, dict)
        merged[name] = merged[name] | value if are_tables else value
    return merged


def _normalize_option(name: str, value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if name in _LIST_SETTINGS:
        is_sequence = isinstance(value, Iterable) and not isinstance(value, str)
        return [str(item) for item in (value if is_sequence else [value])]
    if name in _TABLE_SETTINGS and isinstance(value, Mapping):
        return {key: _coerce_number(item) for key, item in value.items()}
    if name in ("paper", "sheet", "document_number") and isinstance(value, str | int):
        return str(value).lower() if name == "paper" else str(value)
    return value


def _coerce_number(value: Any) -> Any:
    """Takes ".75" and numpy's numbers, which msgspec does not."""
    with suppress(TypeError, ValueError):
        return float(value) if not isinstance(value, int) else value
    return value


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {os.fspath(path)}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{os.fspath(path)} is not valid TOML in UTF-8: {error}") from None


def resolve_config_paths(
    file: str | os.PathLike[str], options: Mapping[str, Any]
) -> dict[str, Any]:
    """Options from a TOML file, with `keep-form` as `keep_form` and paths made relative to it."""
    return {
        name.replace("-", "_"): str(Path(file).parent / str(value))
        if name in _FILE_SETTINGS
        else value
        for name, value in options.items()
    }

"""Norms, from the shipped file or a user's own. docs/formats.md describes the format."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from cephalo.io.files import DATA, versioned_json
from cephalo.measurements.formulas import Definition, definitions_of, shipped_definitions

FORMAT_VERSION = 1
SEXES = ("female", "male")


@dataclass(frozen=True)
class Norm:
    """At true size. Its spread is an SD, or a range, or is not known."""

    mean: float
    sd: float | None = None
    range: tuple[float, float] | None = None

    @property
    def limits(self) -> tuple[float, float] | None:
        return (self.mean - self.sd, self.mean + self.sd) if self.sd else self.range

    def deviation(self, value: float) -> float | None:
        """In SDs; for a range, 1 is its end on that side."""
        if self.limits is None:
            return None
        return (value - self.mean) / abs(self.limits[value > self.mean] - self.mean)


@dataclass(frozen=True)
class Analysis:
    name: str
    source: str
    note: str
    enlargement_percent: float | None
    norms: dict[str, dict[str | None, Norm]]
    """By measurement and then by sex; None stands for both."""

    @property
    def credit(self) -> str:
        return ". ".join(filter(None, (self.source, self.note, self.scale)))

    @property
    def scale(self) -> str:
        if self.enlargement_percent is None:
            return "Scale unknown"
        if not self.enlargement_percent:
            return "True size"
        return f"Norms reduced to true size from {self.enlargement_percent:g}% enlargement"


@dataclass(frozen=True)
class Norms:
    about: str
    analyses: tuple[Analysis, ...]
    definitions: dict[str, Definition]
    """The shipped ones, and any that the file adds."""


def checked_sex(sex: str | None) -> str | None:
    if sex not in (None, *SEXES):
        raise ValueError(f"sex must be one of {SEXES}, not {sex!r}")
    return sex


def load_norms(path: Path | None = None) -> Norms:
    return _load(path or DATA / "norms.json", path and path.is_file() and path.stat().st_mtime_ns)


@cache
def normal_limits(key: str) -> tuple[float, float]:
    """Give the shipped norm's range of one SD. For a norm by sex, it takes in both sexes."""
    by_sex = next(each.norms[key] for each in load_norms().analyses if key in each.norms)
    ends = [end for norm in by_sex.values() for end in norm.limits or ()]
    return min(ends), max(ends)


@lru_cache(maxsize=4)
def _load(path: Path, changed: object) -> Norms:
    with versioned_json(path, "norm file", FORMAT_VERSION) as stored:
        _only(stored, "format_version", "about", "analyses", "measurements")
        own = definitions_of(stored)
        if taken := own.keys() & shipped_definitions().keys():
            raise ValueError(f"{min(taken)} is defined already, so yours needs another key")
        definitions = shipped_definitions() | own
        if not (analyses := tuple(_analysis(entry, definitions) for entry in stored["analyses"])):
            raise ValueError("it lists no analysis")
        return Norms(str(stored.get("about", "")), analyses, definitions)


def _analysis(stored: dict[str, Any], definitions: dict[str, Definition]) -> Analysis:
    _only(stored, "name", "source", "note", "enlargement_percent", "norms")
    if not stored["source"] or not stored["norms"]:
        raise ValueError(f"{stored['name']} needs a source and norms")
    percent = stored.get("enlargement_percent")
    if percent is not None and not (_number(percent) == 0 or 2 <= percent <= 30):
        raise ValueError(f"enlargement_percent is {percent}, not 0 or from 2 to 30")
    norms = {}
    for key, entry in stored["norms"].items():
        if key not in definitions:
            raise ValueError(f"'{key}' is no measurement's key")
        scale = 1 + (percent or 0) / 100 if definitions[key].unit == "mm" else 1
        by_sex = {} if entry is None else entry if entry.keys() <= {*SEXES} else {None: entry}
        try:
            norms[key] = {sex: _norm(norm, scale) for sex, norm in by_sex.items()}
        except (ValueError, TypeError) as error:
            raise ValueError(f"in the norm of {key}, {error}") from error
    texts = (str(stored["name"]), str(stored["source"]), str(stored.get("note", "")))
    return Analysis(*texts, percent, norms)


def _norm(stored: dict[str, Any], scale: float) -> Norm:
    _only(stored, "mean", "sd", "range")
    mean = _number(stored["mean"]) / scale
    if stored.get("sd") is not None:
        if _number(stored["sd"]) <= 0:
            raise ValueError("the sd is not above zero")
        return Norm(mean, stored["sd"] / scale)
    if stored.get("range") is None:
        return Norm(mean)
    low, high = (_number(end) / scale for end in stored["range"])
    if not low < mean < high:
        raise ValueError("the mean is outside the range")
    return Norm(mean, range=(low, high))


def _only(stored: dict[str, Any], *keys: str) -> None:
    """A misspelt key would silently leave an enlargement or an SD out."""
    if unknown := stored.keys() - {*keys}:
        raise ValueError(f"'{min(unknown)}' is none of {', '.join(keys)}")


def _number(value: Any) -> float:
    if type(value) not in (int, float) or not math.isfinite(value):
        raise ValueError(f"{value!r} is not a number")
    return float(value)

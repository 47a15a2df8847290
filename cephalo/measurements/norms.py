"""Read norms from the shipped file or a user's own. docs/formats.md describes the format."""

import math
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from cephalo.core.patient import SEXES
from cephalo.io.files import DATA, versioned_json
from cephalo.measurements.formulas import Definition, definitions_of, shipped_definitions

FORMAT_VERSION = 1
ADULT_AGE = 18
_SHIPPED = DATA / "norms.json"
_REDEFINABLE = {"H-angle", "Z-angle", "Soft-facial-angle", "Soft-convexity", "Full-soft-convexity"}
_REDEFINABLE |= {"Li-Hline", "Ls-SnPog", "Li-SnPog", "Ls-Sline", "Li-Sline"}
"""Release 0.2.0 shipped none of these, so a file of that time may have its own formula for them."""


@dataclass(frozen=True)
class Norm:
    """The normal value of a measurement at true size, with an SD, a range, or neither."""

    mean: float
    sd: float | None = None
    range: tuple[float, float] | None = None
    by_age: tuple[tuple[float, float, float], ...] = ()
    """The age, mean and SD of each row that the source gives, the youngest first."""

    @property
    def limits(self) -> tuple[float, float] | None:
        return (self.mean - self.sd, self.mean + self.sd) if self.sd else self.range

    def deviation(self, value: float) -> float | None:
        """Tell how many SDs a value is from the mean. The end of a range counts as one."""
        if self.limits is None:
            return None
        low, high = self.limits
        return (value - self.mean) / (high - self.mean if value > self.mean else self.mean - low)

    def at(self, age: float | None) -> "Norm":
        """Give the norm at an age: between two rows in proportion, and beyond them the nearest."""
        if age is None or not self.by_age:
            return self
        ages, means, sds = zip(*self.by_age, strict=True)
        mean, sd = (float(np.interp(age, ages, column)) for column in (means, sds))
        return Norm(mean, sd, by_age=((max(age, ages[0]), mean, sd),))


@dataclass(frozen=True)
class Analysis:
    """A named set of norms, such as Steiner's."""

    name: str
    source: str
    note: str
    enlargement_percent: float | None
    norms: dict[str, dict[str | None, Norm]]
    """The norms are keyed by measurement and then by sex, where None stands for both."""
    ages: tuple[float, float] = (ADULT_AGE, math.inf)
    """The youngest and the oldest age that its norms were taken at."""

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
    """The content of one file of norms."""

    about: str
    analyses: tuple[Analysis, ...]
    definitions: dict[str, Definition]
    """The shipped formulas, and any that the file adds."""
    are_shipped: bool


def load_norms(path: Path | None = None) -> Norms:
    """Read a user's norms, or without a path the shipped ones."""
    if path is None:
        return _load(_SHIPPED, None)
    return _load(path, path.stat().st_mtime_ns if path.is_file() else None)


@cache
def normal_limits(key: str) -> tuple[float, float]:
    """Give the shipped norm's range of one SD. For a norm by sex, it takes in both sexes."""
    by_sex = next(each.norms[key] for each in load_norms().analyses if key in each.norms)
    ends = [end for norm in by_sex.values() for end in norm.limits or ()]
    return min(ends), max(ends)


@lru_cache(maxsize=4)
def _load(path: Path, time_of_change: int | None) -> Norms:
    """Read a file of norms. Its time is an argument so that the cache notices an edit."""
    with versioned_json(path, "norm file", FORMAT_VERSION) as stored:
        _allow_only(stored, "format_version", "about", "analyses", "measurements")
        own = definitions_of(stored)
        if taken := (own.keys() & shipped_definitions().keys()) - _REDEFINABLE:
            raise ValueError(f"{min(taken)} is defined already, so yours needs another key")
        definitions = shipped_definitions() | own
        analyses = tuple(_analysis(entry, definitions) for entry in stored["analyses"])
        if not analyses:
            raise ValueError("it lists no analysis")
        return Norms(str(stored.get("about", "")), analyses, definitions, path == _SHIPPED)


def _analysis(stored: dict[str, Any], definitions: dict[str, Definition]) -> Analysis:
    _allow_only(stored, "name", "source", "note", "enlargement_percent", "ages", "norms")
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
        by_sex = entry or {}
        if not by_sex.keys() <= set(SEXES):
            by_sex = {None: entry}
        try:
            norms[key] = {sex: _norm(norm, scale) for sex, norm in by_sex.items()}
        except (ValueError, TypeError) as error:
            raise ValueError(f"in the norm of {key}, {error}") from error
    name, source, note = (str(stored.get(key, "")) for key in ("name", "source", "note"))
    analysis = Analysis(name, source, note, percent, norms)
    if "ages" not in stored:
        return analysis
    youngest, oldest = map(_number, stored["ages"])
    return replace(analysis, ages=(youngest, oldest))


def _norm(stored: dict[str, Any], scale: float) -> Norm:
    _allow_only(stored, "mean", "sd", "range", "by_age")
    by_age = sorted(
        (_number(age), _number(mean) / scale, _spread(sd) / scale)
        for age, mean, sd in stored.get("by_age", ())
    )
    norm = Norm(_number(stored["mean"]) / scale, by_age=tuple(by_age))
    if stored.get("sd") is not None:
        return replace(norm, sd=_spread(stored["sd"]) / scale)
    if stored.get("range") is None:
        return norm
    low, high = (_number(end) / scale for end in stored["range"])
    if not low < norm.mean < high:
        raise ValueError("the mean is outside the range")
    return replace(norm, range=(low, high))


def _allow_only(stored: dict[str, Any], *keys: str) -> None:
    """Refuse a misspelt key, which would silently leave an enlargement or an SD out."""
    if unknown := stored.keys() - set(keys):
        raise ValueError(f"'{min(unknown)}' is none of {', '.join(keys)}")


def _spread(value: Any) -> float:
    if _number(value) <= 0:
        raise ValueError("the sd is not above zero")
    return float(value)


def _number(value: Any) -> float:
    if type(value) not in (int, float) or not math.isfinite(value):
        raise ValueError(f"{value!r} is not a number")
    return float(value)

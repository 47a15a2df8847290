"""Measurements beside their norms, as the report, the CSV and the panel show them."""

from dataclasses import dataclass

from cephalo.core.results import Measurement
from cephalo.measurements.norms import Analysis, Norm, Norms

OVERVIEW = ("SNA", "SNB", "ANB", "Wits", "Wits-Downs", "APDI", "ODI", "FMA", "SN-GoGn", "IMPA")


@dataclass(frozen=True)
class Row:
    key: str
    name: str
    measured: Measurement
    norms: dict[str | None, Norm]
    """The one that applies under None; or, while the sex is unknown, one for each."""

    @property
    def norm(self) -> Norm | None:
        return self.norms.get(None)

    @property
    def deviation(self) -> float | None:
        return None if self.norm is None else self.deviation_from(self.norm)

    def deviation_from(self, norm: Norm) -> float | None:
        """None also for a doubtful value."""
        value = self.measured.value
        return None if value is None or self.measured.note else norm.deviation(value)

    @property
    def norm_text(self) -> str:
        return "  ".join(
            (f"{sex[0].upper()} " if sex else "") + _norm_text(norm)
            for sex, norm in self.norms.items()
        )

    @property
    def deviation_text(self) -> str:
        if self.norm is None or (deviation := self.deviation) is None:
            return ""
        if self.norm.sd:
            return f"{deviation:+z.1f} SD"
        return "in range" if abs(deviation) <= 1 else "above" if deviation > 0 else "below"


def rows_of(
    analysis: Analysis, norms: Norms, measured: dict[str, Measurement], sex: str | None
) -> list[Row]:
    rows = []
    for key, by_sex in analysis.norms.items():
        if sex is not None and None not in by_sex:
            by_sex = {None: by_sex[sex]} if sex in by_sex else {}
        rows.append(Row(key, norms.definitions[key].name, measured[key], by_sex))
    return rows


def overview(norms: Norms) -> Analysis:
    """The chief measurements, each with the first norm that the file has for it."""
    first = {key: each for each in reversed(norms.analyses) for key in each.norms}
    chosen = {key: first[key].norms[key] if key in first else {} for key in OVERVIEW}
    names = dict.fromkeys(first[key].name for key in OVERVIEW if chosen[key])
    return Analysis("Overview", f"Norms: {', '.join(names) or 'none'}", "", None, chosen)


def _norm_text(norm: Norm) -> str:
    if norm.range:
        return f"{norm.mean:z.1f} ({norm.range[0]:z.1f} to {norm.range[1]:z.1f})"
    return f"{norm.mean:z.1f}" + (f" ± {norm.sd:.1f}" if norm.sd else "")

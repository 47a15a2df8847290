"""A requirement beside what was measured."""

from dataclasses import dataclass

_LAYOUT = "{:<44}{:>10}{:>10}{:>7}  {:<19}{}"
HEADER = _LAYOUT.format("", "Ours", "Against", "Ratio", "Required", "Met")


@dataclass(frozen=True)
class Row:
    name: str
    required: str
    met: bool | None
    """None for what could not be measured."""
    ours: str = ""
    against: str = ""
    ratio: float | None = None
    remark: str = ""

    def __str__(self) -> str:
        verdict = "not measured" if self.met is None else "yes" if self.met else "NO"
        verdict += f" ({self.remark})" if self.remark else ""
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}"
        return _LAYOUT.format(self.name, self.ours, self.against, ratio, self.required, verdict)


def seconds(value: float) -> str:
    return f"{value:.3f} s"


def megabytes(value: float) -> str:
    return f"{value / 1e6:.0f} MB"


def faster(name: str, ours: float, peer: float, least: float) -> Row:
    required, ratio = f"{least:g} times as fast", peer / ours
    return Row(name, required, ratio >= least, seconds(ours), seconds(peer), ratio)


def unloaded(name: str, heavy: list[str]) -> Row:
    return Row(name, "nothing heavy", not heavy, remark=", ".join(heavy))

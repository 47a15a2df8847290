"""Lay out ``summary.html``, which shows every case's overlay with the doubtful ones first."""

from collections import Counter
from urllib.parse import quote
from xml.etree.ElementTree import Element

from cephalo.reporting.pages import page, tag
from cephalo.reporting.summary import percent
from cephalo.storage.folder import OVERLAY
from cephalo.workflows.batch.rows import Row

_SECTIONS = {
    "No result": ("refused", "failed"),
    "To review": ("review",),
    "No warning": ("ok",),
    "Accepted": ("accepted",),
    "Excluded": ("excluded",),
}


def contact_sheet(rows: list[Row], subjects: int) -> str:
    """Write the page for the rows so far, of a batch that has so many subjects in all."""
    body = [tag("p", f"{tally(rows)}. ", tag("a", "summary.csv", href="summary.csv"))]
    if len(rows) < subjects:
        waiting = f"{subjects - len(rows)} of {subjects} subjects have not been run yet."
        body.append(tag("p", waiting, class_="warning"))
    about = "A case with no warning can still be wrong; click a picture to check its landmarks."
    sources = sorted({row.label_source for row in rows if row.label_source})
    body.append(tag("p", about, *(f" Classifier: {each}" for each in sources), class_="aside"))
    rows = sorted(rows, key=lambda row: row.doubt)
    for title, statuses in _SECTIONS.items():
        if cards := [_card(row) for row in rows if row.status in statuses]:
            body += [tag("h2", f"{title} ({len(cards)})"), tag("div", *cards, class_="grid")]
    return page("Cephalo batch", *body)


def tally(rows: list[Row]) -> str:
    """Count the cases by status, in a few words."""
    counts = Counter(row.status if row.has_result else None for row in rows)
    parts = [f"{counts['ok']} ok", f"{counts['review']} to review"]
    parts += [f"{counts[state]} {state}" for state in ("accepted", "excluded") if counts[state]]
    return ", ".join([*parts, f"{counts[None]} without a result"])


def _card(row: Row) -> Element:
    parts = [tag("h3", row.subject)]
    if row.has_result:
        link = f"./{quote(row.folder, errors='replace')}/{OVERLAY}"
        picture = tag("img", src=link, alt=f"Landmarks of {row.subject}", loading="lazy")
        share = f" ({percent(row.probabilities[row.label])})" if row.label else ""
        angles = ((name, row.value(name)) for name in ("SNA", "SNB", "ANB"))
        parts += [
            tag("a", picture, href=link),
            tag("p", tag("b", f"Class {row.label or 'withheld'}"), share),
            tag("p", ", ".join(f"{name} {v:.1f}\u00b0" for name, v in angles if v is not None)),
        ]
    if row.boundary:
        parts.append(tag("p", f"Borderline {row.boundary}"))
    if row.corrected:
        parts.append(tag("p", "Corrected by hand"))
    if row.status == "excluded":
        parts.append(tag("p", tag("b", "Excluded"), f": {row.review.reason}"))
    parts += [tag("p", tag("b", n.code), f": {n.message}", class_="warning") for n in row.notices]
    return tag("article", *parts, class_=f"card {row.status}")

"""Build HTML pages as element trees, in which a user's text can only be text."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, tostring

from cephalo.io.files import DATA
from cephalo.reporting.summary import DISCLAIMER

Content = Element | str


def tag(name: str, *children: Content, **attributes: object) -> Element:
    """Make an element. ``class_`` and ``text_anchor`` stand for ``class`` and ``text-anchor``."""
    named = {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()}
    element = Element(name, named)
    for child in children:
        if not isinstance(child, str):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + child
        else:
            element.text = (element.text or "") + child
    return element


def table(header: Sequence[Content], rows: Iterable[Sequence[Content]]) -> Element:
    """Make a table in which each row's first cell names it."""
    head = tag("thead", tag("tr", *(tag("th", cell) for cell in header)))
    body = (tag("tr", tag("th", first), *(tag("td", c) for c in rest)) for first, *rest in rows)
    return tag("div", tag("table", head, tag("tbody", *body)), class_="table")


def page(title: str, *body: Content) -> str:
    """Write a whole page, with its style inside it."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", (DATA / "page.css").read_text(encoding="utf-8")),
    )
    whole = tag("body", tag("h1", title), *body, tag("footer", DISCLAIMER))
    html = tostring(tag("html", head, whole, lang="en"), encoding="unicode", method="html")
    return f"<!DOCTYPE html>\n{html}\n"

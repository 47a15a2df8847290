"""Read a text file in whichever encoding a spreadsheet or an editor saved it."""

from pathlib import Path

_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030"),
)
"""Unicode, and one Windows code page for each script: a short table cannot tell two apart."""


def read_text(path: Path) -> str:
    """Read a whole file as text."""
    import chardet

    data = path.read_bytes()
    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)
    return data.decode(found["encoding"] or "utf-8", errors="replace")

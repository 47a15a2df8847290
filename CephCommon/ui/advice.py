"""This module rewords the library's advice for the window, where no option can be typed."""

import re

from slicer.i18n import tr as _


def for_window(message: str) -> str:
    """Say what to do in Slicer, wherever a message names one of the command's options."""
    for_options = {
        r", and give --(slice-step|voxel-width) MM( --slice-step MM)?": "",
        r"run it again with --roll (\d+(\.\d+)?)": _(
            r"in CephDRR, open Adjust the pose by hand, set Roll to \1, and analyse it again"
        ),
        r"analyse it again with the right --spacing": _("give its film a pixel size"),
        r"analyse them with --spacing": _("give each film a pixel size"),
        r"give both with --scans": _("load both scans and analyse them here"),
        r"choose one with --series, or give its own folder": _("load one of them alone"),
        r"give --split valid for": _("validate only on"),
    }
    for pattern, advice in for_options.items():
        message = re.sub(pattern, advice, message)
    return message

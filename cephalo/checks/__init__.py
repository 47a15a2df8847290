"""Every warning about a case, with its code, its threshold and its sentence side by side."""

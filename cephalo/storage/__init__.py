"""Case folders, the versions of their files, and the rule on what may be overwritten."""

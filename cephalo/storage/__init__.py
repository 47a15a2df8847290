"""Keep case folders and their files' versions, with the one rule on what may be overwritten."""

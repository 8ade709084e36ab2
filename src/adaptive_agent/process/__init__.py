"""Child processes that speak JSON lines: start one, read it, keep it warm, stop its whole tree."""

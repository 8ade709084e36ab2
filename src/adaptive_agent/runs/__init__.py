"""Owning, recording and replaying runs, with no HTTP."""

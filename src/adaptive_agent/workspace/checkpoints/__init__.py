"""Undo for agents that write files themselves: a scan before and after each turn, and the old bytes."""

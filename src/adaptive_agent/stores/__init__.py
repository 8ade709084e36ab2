"""Sessions and run logs that outlive the process: in SQLite on one machine, or PostgreSQL for several."""

from ..core.sessions import Exchange, Lease, Session, Store, Summary

__all__ = ["Exchange", "Lease", "Session", "Store", "Summary"]  # what a store of your own needs

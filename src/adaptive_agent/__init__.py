"""Build sandboxed tools for data files, and host any agent behind one API."""

__version__ = "0.2.0"

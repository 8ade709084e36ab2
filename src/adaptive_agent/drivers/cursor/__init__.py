"""The cursor driver: `driver` does the I/O, and `translate` turns its messages into events."""

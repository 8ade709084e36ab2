"""The text dialect, and with it all that exists only for small models."""

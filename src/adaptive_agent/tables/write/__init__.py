"""Write tables. A file that was read is edited, so that only what differs changes."""

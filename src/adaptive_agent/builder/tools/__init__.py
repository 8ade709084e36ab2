"""What the model can call: built-in tools, its own code, saved skills and the host's tools."""

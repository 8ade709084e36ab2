"""The agent that writes, runs and checks its own tools. `loop.py` is the place to start reading."""

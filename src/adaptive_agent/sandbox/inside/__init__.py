"""The code of the fork server and its children.

    host -> server (one per sandbox) -> supervisor (one per call) -> worker (runs the tool)

The server is a fresh interpreter, so none of the host's memory or environment reaches a tool. It loads
this folder as a top-level package: import nothing here from the rest of adaptive_agent, and nothing slow.
"""

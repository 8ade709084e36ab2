"""The code of the fork server and its children.

    host -> server (one per sandbox) -> supervisor (one per call) -> worker (runs the tool)

The server is a fresh interpreter, so none of the host's memory or environment reaches a tool. Every import
here delays the first call: take nothing slow, and nothing of ours that itself imports anything slow.
"""

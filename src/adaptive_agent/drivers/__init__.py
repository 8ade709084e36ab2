"""Drivers for agents that run as programs of their own. The modules here are what they share."""

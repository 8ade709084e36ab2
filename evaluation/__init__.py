"""Runs tasks with known answers through a real model. See docs/verification.md."""

"""The ways to speak with a model: native tool calls, or one action a reply in text."""

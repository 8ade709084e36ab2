"""The checks behind a verdict: fixed ones that need no model, and a second program's opinion."""

"""Events, decisions and runs. Imports nothing else of ours."""

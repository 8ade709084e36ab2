"""Speed beside peers. Run `python3 make.py bench [NAME...]`."""

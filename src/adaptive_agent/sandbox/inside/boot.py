"""The script that the host starts: `python -I -S boot.py ROLE ARGUMENTS...`."""

import os
import sys


def _stand_in_for_packages() -> None:
    """Let our light modules load without running the `__init__` files above them, which import much."""
    top = os.path.dirname(os.path.dirname(os.path.dirname(os.path.realpath(__file__))))
    for below in "", ".sandbox", ".workspace":
        package = sys.modules["adaptive_agent" + below] = type(sys)("adaptive_agent" + below)
        package.__path__ = [top + below.replace(".", "/")]


if __name__ == "__main__":
    _stand_in_for_packages()
    if sys.argv[1] == "server":
        from adaptive_agent.sandbox.inside.server import serve

        serve(sys.argv[2], sys.argv[3:])
    else:
        from adaptive_agent.sandbox.inside.worker import resume

        resume(sys.argv[2], *map(int, sys.argv[3:]))

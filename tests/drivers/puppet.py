"""A program that misbehaves to order. $PLAY is a JSON list of steps, and $ANSWERS maps arguments to output.

A step is a dict to send, a string to print as it is, or a list: ["reply", method, result],
["refuse", method, error], ["await", part of a line], ["exit", last words], ["env"] or
["command", its environment, a file for its pid].
"""

import json
import os
import sys


def wait_for(part):
    while part not in (line := input()):
        pass
    return line


if (answer := json.loads(os.environ.get("ANSWERS", "{}")).get(" ".join(sys.argv[1:]))) is not None:
    print(answer)
    sys.exit()
for step in json.loads(os.environ["PLAY"]):
    match step:
        case ["reply" | "refuse" as how, method, body]:
            key = json.loads(wait_for(f'"{method}"'))["id"]
            step = {"id": key, "result" if how == "reply" else "error": body}
        case ["await", part]:
            wait_for(part)
            continue
        case ["exit", words]:
            sys.exit(words)
        case ["command", env, path]:
            with open(path, "w") as file:
                print(os.posix_spawn("/bin/sleep", ["sleep", "100"], env), file=file)
            continue
        case ["env"]:
            step = {"method": "env", "env": dict(os.environ), "argv": sys.argv[1:]}
    print(step if isinstance(step, str) else json.dumps(step), flush=True)
for line in sys.stdin:  # whatever is asked at the end succeeds
    if line.startswith('{"jsonrpc":"2.0","id"') and '"method"' in line:
        print(json.dumps({"id": json.loads(line)["id"], "result": {}}), flush=True)

"""Keep the embedded model loaded on a loopback Chat Completions port, so that runs share its prompt cache.

    python benchmarks/serve_model.py [MODEL] [--port N] [--threads N] [--api-key KEY]

It prints the settings that point adaptive-agent at it, and serves until it is interrupted. Unlike `Local`,
it sets no limit on a reply's length short of the context window.
"""

import argparse
import asyncio
import secrets
import sys
from contextlib import aclosing, suppress

from msgspec.structs import replace

from adaptive_agent.core.errors import AgentError
from adaptive_agent.models import Local
from adaptive_agent.models.local.engine import Engine


async def show(progress):
    share = f" {progress.done / progress.total:.0%}" if progress.total else ""
    print(progress.label + share, end="\r" if share else "\n", file=sys.stderr)


async def serve(options):
    model = Local(options.model, threads=options.threads)
    job = replace(model._job, port=options.port, api_key=options.api_key)
    async with aclosing(await Engine.spawn()) as engine:
        base_url = f"{(await engine.load(job, show)).address}/v1"
        print(f"AGENT_BASE_URL={base_url} AGENT_API_KEY={job.api_key} AGENT_MODEL=local", flush=True)
        await engine.wait(timeout=None)
        raise engine.explain_exit()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", nargs="?")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--api-key", default=secrets.token_urlsafe(16))
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(serve(parser.parse_args()))
    except AgentError as error:
        sys.exit(str(error))

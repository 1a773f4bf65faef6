"""Writes a file, and runs one command in the isolate and one in Linux."""

import asyncio
import json
import os
from typing import Any

import nats
from nats.aio.client import Client

WORKSPACE = "example-python"
# A reply comes when its job ends, and a job may take ten minutes.
PATIENCE_SECONDS = 11 * 60


class BerthError(Exception):
    """A request was refused, or its command did not run to its end."""


async def call(berth: Client, subject: str, **request: object) -> dict[str, Any]:
    body = json.dumps({"workspace": WORKSPACE, **request}).encode()
    message = await berth.request(f"berth.v1.{subject}", body, PATIENCE_SECONDS)
    reply: dict[str, Any] = json.loads(message.data)
    if error := reply.get("error"):
        raise BerthError(f"{error['code']}: {error['message']}")
    return reply


async def run(berth: Client, command: str) -> None:
    result = await call(berth, "exec", command=command)
    if result["status"] != "exited":
        raise BerthError(f"{result['status']}: {result['reason']}")
    print(f"$ {command}  # exit code {result['exit_code']} in the {result['backend']}")
    print(result["stdout"] + result["stderr"], end="")


async def main() -> None:
    url, token = os.environ["NATS_URL"], os.environ["NATS_TOKEN"]
    async with await nats.connect(url, token=token) as berth:
        write = {"op": "write", "path": "answer.py", "data": "print(6 * 7)\n"}
        await call(berth, "fs.change", ops=[write])
        await run(berth, "cat answer.py")
        await run(berth, "python3 answer.py")


if __name__ == "__main__":
    asyncio.run(main())

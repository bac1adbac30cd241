"""Usage: python mcp_client.py URL CALLS

Calls the tool "send" with each object in the JSON array CALLS, and prints a line for each result.
"""

import asyncio
import json
import sys

from mcp import Client, types


async def confirm(_context, _question):
    return types.ElicitResult(action="accept", content={})


async def main(url, calls):
    async with Client(url, elicitation_callback=confirm) as client:
        print(client.protocol_version)
        for call in json.loads(calls):
            result = await client.call_tool("send", call)
            print(result.content[0].text.split(":")[0] + (" (tool error)" if result.is_error else ""))


asyncio.run(main(*sys.argv[1:]))

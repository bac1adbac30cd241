"""Usage: python mcp_sse_client.py URL CALLS

It does what mcp_client.py does, over the HTTP+SSE transport.
"""

import asyncio
import json
import sys

from mcp import ClientSession
from mcp.client.sse import sse_client


async def main(url, calls):
    async with sse_client(url) as streams, ClientSession(*streams) as session:
        await session.initialize()
        for call in json.loads(calls):
            result = await session.call_tool("send", call)
            print(result.content[0].text.split(":")[0] + (" (tool error)" if result.is_error else ""))


asyncio.run(main(*sys.argv[1:]))

// Usage: node mcp_sse_client.mjs URL CALLS
// It does what mcp_client.mjs does, over the HTTP+SSE transport.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";

const [url, calls] = process.argv.slice(2);
const client = new Client({ name: "agent", version: "1" });
await client.connect(new SSEClientTransport(new URL(url)));
for (const call of JSON.parse(calls)) {
  const result = await client.callTool({ name: "send", arguments: call });
  console.log(result.content[0].text.split(":")[0] + (result.isError ? " (tool error)" : ""));
}
await client.close();

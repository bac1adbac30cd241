// Usage: node mcp_client.mjs PACKAGE URL CALLS
// Calls the tool "send" with each object in the JSON array CALLS, and prints a line for each result.
const [sdk, url, calls] = process.argv.slice(2);
const first = sdk === "sdk";
const { Client } = await import(first ? "@modelcontextprotocol/sdk/client/index.js" : "@modelcontextprotocol/client");
const { StreamableHTTPClientTransport } = await import(first ? "@modelcontextprotocol/sdk/client/streamableHttp.js" : "@modelcontextprotocol/client");
const confirmation = first ? (await import("@modelcontextprotocol/sdk/types.js")).ElicitRequestSchema : "elicitation/create";

const client = new Client({ name: "agent", version: "1" }, { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: "auto" } });
client.setRequestHandler(confirmation, async () => ({ action: "accept", content: {} }));
const transport = new StreamableHTTPClientTransport(new URL(url));
await client.connect(transport);
console.log(transport.protocolVersion);
for (const call of JSON.parse(calls)) {
  const result = await client.callTool({ name: "send", arguments: call });
  console.log(result.content[0].text.split(":")[0] + (result.isError ? " (tool error)" : ""));
}
await client.close();

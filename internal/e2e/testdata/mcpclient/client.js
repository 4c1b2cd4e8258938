// Puts the official TypeScript client between a test and `ibeji mcp`. Each line in is a call or
// its cancelling, and each line out is a call's progress or its result.
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const client = new Client({ name: "claude-code", version: "1" });
await client.connect(new StdioClientTransport({ command: "ibeji", args: ["mcp"], env: process.env }));
// This has the client check every tool's schema.
await client.listTools();

const send = (message) => console.log(JSON.stringify(message));
const calls = new Map();
for await (const line of createInterface({ input: process.stdin })) {
  const { id, params } = JSON.parse(line);
  if (!params) {
    calls.get(id).abort();
    continue;
  }
  calls.set(id, new AbortController());
  // The client's own limit of 60 s is left on.
  client.callTool(params, { signal: calls.get(id).signal, onprogress: ({ message }) => send({ id, progress: message }) }).then(
    (result) => send({ id, result }),
    (error) => send({ id, error: String(error) }),
  );
}
await client.close();

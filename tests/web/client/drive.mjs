// Plays one chat with the official client, and prints what it received and built.
// Run it in the folder that holds node_modules, with { url, prompt, approved, stop, tools } as JSON on stdin.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const { HttpAgent } = createRequire(`${process.cwd()}/`)("@ag-ui/client");
const { url, prompt, approved, stop, tools } = JSON.parse(readFileSync(0, "utf8"));

// The client only warns about fields and events that it does not know.
const warnings = [];
console.warn = (...parts) => warnings.push(parts.join(" "));

const agent = new HttpAgent({ url: `${url}/v1/chat` });
agent.addMessage({ id: "first", role: "user", content: prompt });

const responses = [];
let resume, called;
do {
  const events = [];
  const onEvent = async ({ event }) => {
    events.push(structuredClone(event));
    if (stop && event.type === "TEXT_MESSAGE_CONTENT")
      await fetch(`${url}/v1/runs/${events[0].metadata.runId}`, { method: "DELETE" });
  };
  await agent.runAgent({ resume, tools }, { onEvent });
  responses.push(events);
  resume = agent.pendingInterrupts.map(({ id }) => ({
    interruptId: id,
    status: "resolved",
    payload: { approved },
  }));
  called = events.at(-1).outcome?.pendingToolCallIds ?? [];
  for (const id of called) agent.addMessage({ id: `for-${id}`, role: "tool", toolCallId: id, content: "Teal" });
} while (resume.length || called.length);

console.log(JSON.stringify({ responses, warnings, messages: agent.messages }));

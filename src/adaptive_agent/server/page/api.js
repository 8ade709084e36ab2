// The public HTTP API. Paths are relative, so the page works wherever the app is mounted.
import { button, dialog, el, onEnter } from "./dom.js";

export class Refusal extends Error {
  constructor(status, error) {
    super(error?.message ?? `The server answered with status ${status}.`);
    Object.assign(this, { status, code: error?.code });
  }
}

/** Moves a token out of the address bar, where it would be bookmarked or shared. */
export function adoptToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  sessionStorage.setItem("token", token);
  history.replaceState(null, "", location.pathname + location.search);
}

let asking = null;

async function askForToken() {
  const input = el("input", { type: "password", ariaLabel: "Token", autocomplete: "off" });
  const given = await dialog("ask", "Token needed", (close) => {
    // Only in a pasted link is the token percent-encoded.
    const fromLink = (_, token) => decodeURIComponent(token);
    const submit = () => close(input.value.trim().replace(/^.*#token=(.*)/, fromLink));
    onEnter(input, submit);
    return [
      el("h2", "This server needs its token"),
      el("p", "Open the link that the server printed when it started, or paste the token here."),
      input,
      el("footer", button("primary", submit, "Connect")),
    ];
  });
  asking = null;
  if (given) sessionStorage.setItem("token", given.replace(/[^!-~]/g, "?"));
  return Boolean(given);
}

export async function request(method, path, { json, body, signal, headers = {} } = {}) {
  for (;;) {
    const token = sessionStorage.getItem("token");
    if (token) headers.Authorization = `Bearer ${token}`;
    if (json) [headers["Content-Type"], body] = ["application/json", JSON.stringify(json)];
    const response = await fetch(`v1/${path}`, { method, headers, body, signal }).catch((error) => {
      throw error.name === "AbortError" ? error : new Error("The server cannot be reached.");
    });
    if (response.ok) return response;
    const { error } = await response.json().catch(() => ({}));
    if (!response.headers.has("WWW-Authenticate") || !(await (asking ??= askForToken())))
      throw new Refusal(response.status, error);
  }
}

export const call = async (...parts) => (await request(...parts)).json();
export const filePath = (path) => `files/${encodeURIComponent(path)}`;

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    pending += chunk.value;
    if (!chunk.value.includes("\n")) continue;
    const lines = pending.split("\n");
    pending = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
  }
}

/** A run's raw events to its end, across any number of lost connections. */
export async function* follow(runId, { response, signal, onConnection }) {
  for (let seq = 0, failures = 0; ; failures++) {
    try {
      const headers = { "Last-Event-ID": String(seq) };
      response ??= await request("GET", `runs/${runId}/events?protocol=raw`, { headers, signal });
      onConnection(true);
      for await (const event of eventsOf(response)) {
        [seq, failures] = [event.seq, 0];
        yield event;
        if (event.type === "run_ended") return;
      }
    } catch (error) {
      if (signal.aborted || error.status < 500) throw error;
    }
    response = null;
    onConnection(false);
    await new Promise((resolve) => setTimeout(resolve, Math.min(250 * 2 ** failures, 5000)));
  }
}

// The public HTTP API. Paths are relative, so the page works wherever the app is mounted.
import { form } from "./dialogs.js";
import { el } from "./dom.js";
import { asJson, parse } from "./words.js";

/** What `GET /v1/capabilities` said. */
export const server = {};

export class Refusal extends Error {
  constructor(status, error) {
    super(error?.message ?? `The server answered with status ${status}.`);
    Object.assign(this, { status, code: error?.code });
  }
}

/** What this browser keeps for this server, shared by its tabs. */
export const local = {
  name: (name) => `${location.pathname}:${name}`,
  get: (name) => localStorage.getItem(local.name(name)),
  set(name, value) {
    try {
      value ? localStorage.setItem(local.name(name), value) : localStorage.removeItem(local.name(name));
    } catch {
      // A draft too large to keep is still in its box.
    }
  },
};

let asking = null; // { field, answered } while the dialog is open
let declinedAt = -Infinity; // so that polling does not open it again at once
const QUIET_MS = 60000;

/** Moves a token out of the address bar, where it would be bookmarked or shared. */
export function adoptToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  local.set("token", token);
  history.replaceState(null, "", location.pathname + location.search);
  tokenCame();
}

function tokenCame() {
  if (!asking) return;
  asking.field.value = local.get("token");
  asking.field.form.requestSubmit();
}
addEventListener("storage", ({ key }) => key === local.name("token") && tokenCame());

function askForToken() {
  const field = el("input", { type: "password", autocomplete: "off", required: true });
  const body = [
    el("p", "Open the link that the server printed when it started, or paste it here."),
    el("label.field", "Link or token", field),
  ];
  const submit = async () => {
    // Only in a pasted link is the token percent-encoded.
    const given = field.value.trim().replace(/^.*#token=(.*)/, (_, token) => decodeURIComponent(token));
    const token = given.replace(/[^!-~]/g, "?");
    if (wantsToken(await send("GET", "capabilities", {}, token)))
      throw new Error("That is not this server's token. It makes a new one each time it starts.");
    local.set("token", token);
  };
  const answered = form("Connect to the server", body, "Connect", submit).finally(() => (asking = null));
  return { field, answered };
}

const wantsToken = (response) => response.status === 401 && response.headers.has("WWW-Authenticate");

function send(method, path, { json, body, signal, headers }, token) {
  headers = { ...headers };
  if (token) headers.Authorization = `Bearer ${token}`;
  if (json) [headers["Content-Type"], body] = ["application/json", asJson(json)];
  return fetch(`v1/${path}`, { method, headers, body, signal }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server cannot be reached.");
  });
}

export async function request(method, path, options = {}) {
  for (;;) {
    const token = local.get("token");
    const response = await send(method, path, options, token);
    if (response.ok) return response;
    const { error } = await response.json().catch(() => ({}));
    if (!wantsToken(response)) throw new Refusal(response.status, error);
    if (token !== local.get("token")) continue;
    const quiet = method === "GET" && Date.now() - declinedAt < QUIET_MS;
    if (!quiet && (await (asking ??= askForToken()).answered)) continue;
    if (!quiet) declinedAt = Date.now();
    throw new Refusal(401, { message: "This server needs its token." });
  }
}

export const call = async (...parts) => parse(await (await request(...parts)).text());
export const filePath = (path) => `files/${encodeURIComponent(path)}`;
export const chatPath = (key) => `sessions/${encodeURIComponent(key)}`;

/** `work`, one call at a time. Each call is answered by a pass that began after it. */
export function inTurn(work) {
  let [running, queued] = [Promise.resolve(), null];
  return () =>
    (queued ??= running =
      running
        .catch(() => {})
        .then(() => {
          queued = null;
          return work();
        }));
}

async function* batchesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    pending += chunk.value;
    if (!chunk.value.includes("\n")) continue;
    const lines = pending.split("\n");
    pending = lines.pop();
    yield lines.filter((line) => line.startsWith("data: ")).map((line) => parse(line.slice(6)));
  }
}

/** A run's raw events to its end, in batches, across any number of lost connections. */
export async function* follow(runId, { response, signal, onLost }) {
  for (let seq = 0, failures = 0; ; failures++) {
    try {
      const headers = { "Last-Event-ID": String(seq) };
      response ??= await request("GET", `runs/${runId}/events?protocol=raw`, { headers, signal });
      for await (const events of batchesOf(response)) {
        if (!events.length) continue;
        [seq, failures] = [events.at(-1).seq, 0];
        yield events;
        if (events.at(-1).type === "run_ended") return;
      }
    } catch (error) {
      if (signal.aborted || error.status < 500) throw error;
    }
    response = null;
    onLost();
    await new Promise((resolve) => setTimeout(resolve, Math.min(250 * 2 ** failures, 3000)));
  }
}

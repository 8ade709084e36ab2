// The chat. Runs are detached and the server keeps them, so a reload only has to follow again.
import { adoptToken, call, follow, request } from "./api.js";
import { attempt, byId, el, fill, icon, onEnter } from "./dom.js";
import { attached, enableFiles, refreshFiles, showAttached, uploading } from "./files.js";
import { Turn } from "./turn.js";

const [prompt, turns, scroller] = ["prompt", "turns", "scroller"].map(byId);
let remembers = true; // whether the agent can continue a session
let chat = null; // { key, left: an AbortController, busy, runId }

const newKey = () =>
  `web-${[...crypto.getRandomValues(new Uint32Array(2))].map((n) => n.toString(36)).join("")}`;
const linkTo = (key) => `#${new URLSearchParams({ chat: key })}`;

function showState(status = "") {
  if (byId("status").textContent !== status)
    fill(byId("status"), status && icon(status.endsWith("…") ? "spin" : "dot"), status);
  byId("send").hidden = Boolean(chat.runId);
  byId("send").disabled = chat.busy;
  byId("stop").hidden = !chat.runId;
  byId("welcome").hidden = chat.busy || turns.children.length > 0;
  document.title = status === "Waiting for you" ? `${status} · adaptive-agent` : "adaptive-agent";
}

/** Runs `work` as the chat's one activity. It may outlast the chat's time on screen. */
async function whileBusy(mine, work) {
  mine.busy = true;
  showState();
  await attempt(work);
  Object.assign(mine, { busy: false, runId: null });
  if (mine !== chat) return;
  showState();
  await Promise.all([refreshFiles(), refreshChats()]).catch(() => {});
}

async function watch(mine, runId, response) {
  const turn = new Turn();
  const progress = () => showState(turn.decisions.size ? "Waiting for you" : "Working…");
  const onConnection = (up) =>
    mine === chat && (up ? progress() : showState("Connection lost. Reconnecting…"));
  mine.runId = runId;
  turns.append(turn.node);
  try {
    for await (const event of follow(runId, { response, signal: mine.left.signal, onConnection })) {
      if (mine !== chat) return;
      turn.take(event);
      if (event.type.startsWith("decision")) progress();
      if (event.type === "decision_ended") refreshFiles().catch(() => {});
    }
  } catch (error) {
    turn.fail(
      error.status === 404
        ? "The server no longer has this run. Reload to see what was saved."
        : error.message,
    );
  }
}

function send() {
  const [mine, typed] = [chat, prompt.value];
  if (mine.busy || uploading() || !typed.trim()) return;
  const unnamed = [...attached].filter((path) => !typed.includes(path));
  const text = typed.trim() + (unnamed.length ? `\n\nAttached: ${unnamed.join(", ")}` : "");
  const json = {
    prompt: text.toWellFormed?.() ?? text,
    sessionKey: remembers ? mine.key : null,
    detach: true,
  };
  whileBusy(mine, async () => {
    const response = await request("POST", "chat?protocol=raw", { json, signal: mine.left.signal });
    // Only now, so that a refusal loses nothing that was typed.
    if (prompt.value.startsWith(typed)) prompt.value = prompt.value.slice(typed.length);
    attached.clear();
    showAttached();
    fitPrompt();
    pinned = true;
    await watch(mine, response.headers.get("X-Run-Id"), response);
  });
}

async function refreshChats() {
  const { sessions } = await call("GET", "sessions");
  const row = ({ key, title }) => {
    const name = el("span.name", { dir: "auto" }, title.split("\n")[0] || key);
    return el(
      "li",
      el("a", { href: linkTo(key), title, ariaCurrent: key === chat.key ? "page" : null }, name),
    );
  };
  fill(
    byId("chats"),
    sessions.slice(0, 200).map(row),
    !sessions.length && el("li.empty", "Finished chats appear here."),
  );
}

function openChat() {
  adoptToken();
  const remembered = `chat:${location.pathname}`;
  const key =
    new URLSearchParams(location.hash.slice(1)).get("chat") || localStorage.getItem(remembered) || newKey();
  localStorage.setItem(remembered, key);
  history.replaceState(null, "", linkTo(key));
  chat?.left.abort();
  const mine = (chat = { key, left: new AbortController() });
  turns.replaceChildren();
  showSidebar(false);
  pinned = true;
  whileBusy(mine, async () => {
    const [session] = await Promise.all([storedSession(mine), refreshFiles(), refreshChats()]);
    if (mine !== chat) return;
    // The newest run is replayed, for its steps. Of the others, the store keeps the request and the result.
    const earlier = session.exchanges.filter((one) => one.runId !== session.run?.runId);
    fill(
      turns,
      earlier.map((one) => Turn.stored(one).node),
    );
    if (session.run) await watch(mine, session.run.runId);
  });
}

function storedSession({ key, left }) {
  return call("GET", `sessions/${encodeURIComponent(key)}`, { signal: left.signal }).catch((error) => {
    if (error.status === 404) return { exchanges: [] };
    throw error;
  });
}

function showSidebar(shown) {
  document.body.classList.toggle("drawer", shown);
  byId("menu").ariaExpanded = shown;
  if (shown) byId("new-chat").focus();
}

function fitPrompt() {
  prompt.style.height = "auto";
  prompt.style.height = `${prompt.scrollHeight}px`;
}

// The view follows new content until the reader scrolls up.
let [pinned, lastTop] = [true, 0];
scroller.onscroll = () => {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 24;
  pinned = atEnd || (pinned && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
};
turns.addEventListener("click", (event) => event.target.closest("summary") && !chat.busy && (pinned = false));
const resized = new ResizeObserver(() => pinned && (scroller.scrollTop = scroller.scrollHeight));
for (const node of [turns, scroller]) resized.observe(node);

for (const node of document.querySelectorAll("[data-icon]")) node.prepend(icon(node.dataset.icon));
byId("composer").onsubmit = (event) => (event.preventDefault(), send());
onEnter(prompt, send);
prompt.oninput = fitPrompt;
turns.addEventListener("again", ({ detail }) => {
  if (!prompt.value.includes(detail)) prompt.value = `${detail}\n${prompt.value}`.trim();
  fitPrompt();
  prompt.focus();
});
byId("stop").onclick = (event) => event.detail > 1 || attempt(() => call("DELETE", `runs/${chat.runId}`));
byId("new-chat").onclick = () => ((location.hash = linkTo(newKey())), showSidebar(false), prompt.focus());
byId("menu").onclick = () => showSidebar(true);
byId("scrim").onclick = () => showSidebar(false);
addEventListener("keydown", (event) => event.key === "Escape" && showSidebar(false));

adoptToken();
try {
  const server = await call("GET", "capabilities");
  remembers = server.capabilities.resume;
  fill(byId("agent"), server.agent).hidden = false;
  if (server.files) enableFiles(server.maxUploadBytes);
  addEventListener("hashchange", openChat);
  openChat();
  prompt.focus();
} catch (error) {
  turns.append(el("p.callout.bad", { role: "alert" }, `${error.message} Reload the page to try again.`));
}

// Opens chats and keeps the page in step with the server, which holds all state but drafts.
import { EXPLAIN } from "./answer.js";
import { adoptToken, call, inTurn, local, server } from "./api.js";
import { Chat } from "./chat.js";
import { deleteChat, linkTo, refreshChats, renameChat, showBanners, titleOf } from "./chats.js";
import { addFiles, composeFor, dropMissingFiles, showState, tryAgain } from "./composer.js";
import { Kept, attempt, button, byId, el, fill, icon, onPress } from "./dom.js";
import { exportChat } from "./export.js";
import { acceptDrops, pickFiles, refreshFiles, workspace } from "./files.js";
import { commitOfRun, refreshHistory } from "./history.js";
import { enablePanels, showDrawer } from "./panels.js";
import { isOver, openDecision, skillCall } from "./record.js";
import { refreshSkills } from "./skills.js";
import { TurnView } from "./turn.js";
import { learnModel, offersFor, showModel, welcome } from "./welcome.js";
import { count } from "./words.js";

// Polled, since a browser allows a server six connections, and a stream in each tab would use them up.
const [POLL_MS, SLOW_POLLS] = [2000, 5];
const [prompt, turns, scroller] = ["prompt", "turns", "scroller"].map(byId);
let [chat, kept, waiting, fault, thorough, frame] = [null, null, [], null, true, 0];
let latest; // when any chat last changed

const newKey = () =>
  `web-${[...crypto.getRandomValues(new Uint32Array(2))].map((n) => n.toString(36)).join("")}`;
const refresh = () => ((thorough = true), sync());

const actions = {
  decide: (id, json, next) => chat.decide(id, json, next),
  say: (text) => ((pinned = true), chat.send(text)),
  again(turn) {
    const { name, input } = skillCall(turn)?.arguments ?? {};
    return name ? chat.runSkill(name, input) : tryAgain(turn);
  },
};

function draw() {
  const all = chat.turns;
  // A reading can still be chosen after asking how the two differ.
  const current = all.findLast((turn) => turn.prompt !== EXPLAIN);
  const drawn = (turn) => {
    const view = kept.get(turn.runId, null, () => new TurnView());
    return view.draw(turn, {
      commit: commitOfRun(turn.runId),
      newest: (turn === current || turn === all.at(-1)) && isOver(all.at(-1)),
      actions,
    });
  };
  const offers = offersFor(workspace.paths);
  const earlier = () =>
    el("p.earlier", button("small", showEarlier, `Show earlier (${count(chat.earlier, "more turn")})`));
  const unloaded = () =>
    el("p.callout.bad", { role: "alert" }, `This chat could not be opened. ${chat.fault}`);
  kept.into(
    turns,
    !chat.loaded && chat.fault && kept.get("fault", chat.fault, unloaded),
    chat.loaded && !all.length && kept.get("welcome", offers, () => welcome(offers)),
    chat.earlier > 0 && kept.get("earlier", chat.earlier, earlier),
    all.map(drawn),
  );
  drawFrame();
  showState();
  const card = turns.querySelector(".decision:not(.offer, .met)");
  card?.classList.add("met");
  pinned ||= Boolean(card);
  // The card takes the focus, not its button: a stray Enter must approve nothing.
  const idle = [document.body, prompt, scroller].includes(document.activeElement) && !prompt.value;
  if (idle) card?.focus({ preventScroll: true });
}

function drawFrame() {
  const title = chat.summary ? titleOf(chat.summary) : chat.loaded ? "New chat" : "Chat";
  const [others, asked] = [waiting.filter(({ key }) => key !== chat.key), openDecision(chat.running)];
  if (byId("title").textContent !== title) fill(byId("title"), title);
  byId("chat-actions").hidden = !chat.summary;
  const calls = others.length > 0 || (asked && chat.running.status === "running");
  document.title = [calls && "Waiting for you", chat.summary && title, "adaptive-agent"]
    .filter(Boolean)
    .join(" · ");
  showBanners(others, fault);
}

/** Once a frame, or in a hidden tab, which has no frames, at once. */
function drawSoon() {
  cancelAnimationFrame(frame);
  if (document.hidden) draw();
  else frame = requestAnimationFrame(draw);
}

async function showEarlier() {
  const [anchor, shown] = [turns.querySelector(".turn"), chat];
  const top = anchor.getBoundingClientRect().top;
  pinned = false;
  await shown.showEarlier();
  if (shown !== chat) return;
  draw();
  scroller.scrollTop += anchor.getBoundingClientRect().top - top;
}

async function syncChats() {
  const { newest, whole } = await refreshChats(() => chat.key);
  waiting = newest.filter(({ state }) => state === "waiting");
  const listed = newest.find(({ key }) => key === chat.key);
  await (listed || whole ? chat.compare(listed) : chat.load());
  if (latest !== undefined && latest !== (newest[0]?.updatedAt ?? 0)) refresh(); // a turn may have changed files
  latest = newest[0]?.updatedAt ?? 0;
}

const syncWorkspace = () => [
  refreshHistory(),
  refreshFiles().then(dropMissingFiles),
  server.skills && refreshSkills(runSkill),
];

/** The chats each time. The workspace, which costs more to read, only when `thorough`. */
const sync = inTurn(async () => {
  const more = thorough && server.files ? syncWorkspace() : [];
  thorough = false;
  const outcomes = await Promise.allSettled([syncChats(), ...more]);
  const failure = outcomes.find(({ reason }) => reason)?.reason;
  if (failure instanceof TypeError) reportError(failure);
  [fault, thorough] = [failure?.message, thorough || Boolean(failure)];
  drawSoon();
});

/** In a chat of its own, unless this one is empty. */
async function runSkill(name, input) {
  if (chat.loaded && !chat.turns.length) await chat.runSkill(name, input);
  else {
    const fresh = new Chat(newKey());
    await fresh.runSkill(name, input);
    history.pushState(null, "", linkTo(fresh.key));
    show(fresh);
  }
  showDrawer(null);
}

function show(next) {
  chat?.leave();
  [chat, kept, pinned] = [next, new Kept(), true];
  local.set("chat", chat.key);
  chat.addEventListener("change", drawSoon);
  chat.addEventListener("settled", refresh);
  chat.addEventListener("settled", learnModel);
  chat.addEventListener("lost", sync);
  composeFor(chat);
  draw();
  chat.load();
  sync();
}

/** On a touch screen, a focused message box would bring up the keyboard. */
function comeToChat() {
  showDrawer(null);
  (matchMedia("(pointer: coarse)").matches ? scroller : prompt).focus();
}

function openLinked() {
  const key =
    new URLSearchParams(location.hash.slice(1)).get("chat") || chat?.key || local.get("chat") || newKey();
  history.replaceState(null, "", linkTo(key));
  if (key === chat?.key) return sync();
  comeToChat();
  show(new Chat(key));
}

// The view follows new content until the reader scrolls up, or opens something to read it.
let [pinned, lastTop] = [true, 0];
scroller.onscroll = () => {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 24;
  pinned = atEnd || (pinned && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
};
turns.addEventListener("click", (event) => event.target.closest("summary, .pager") && (pinned = false));
const resized = new ResizeObserver(() => {
  if (!pinned) return;
  // It stops where a long card or answer begins, which is where its point is.
  const last = turns.lastElementChild;
  const lead =
    last?.querySelector(".decision:not(.offer)") ?? last?.querySelector(".dispute, .answer:not(.draft)");
  const ahead = lead
    ? lead.getBoundingClientRect().top - scroller.getBoundingClientRect().top - 12
    : scroller.scrollHeight;
  scroller.scrollTop += Math.max(0, ahead);
  lastTop = scroller.scrollTop;
});
for (const node of [turns, scroller]) resized.observe(node);

function wire() {
  const startAnew = () => (location.hash = linkTo(newKey()));
  onPress(byId("new-chat"), startAnew);
  onPress(byId("skip"), () => (showDrawer(null), prompt.focus()));
  onPress(byId("rename"), async () => (await renameChat(chat)) && sync());
  onPress(byId("export"), () => exportChat(chat));
  onPress(byId("delete"), async () => (await deleteChat(chat)) && startAnew());
  for (const id of ["add", "attach"]) onPress(byId(id), () => pickFiles(addFiles));
  for (const id of ["workspace", "shelf", "attach"]) byId(id).hidden = !server.files;
  byId("skills-tab").hidden = !server.skills;
  byId("chats").onclick = (event) => event.target.closest("[aria-current]") && comeToChat();
  byId("search").oninput = sync;
  if (server.files) acceptDrops(addFiles);
  enablePanels();
  showModel();
  addEventListener("hashchange", openLinked);
  addEventListener("sent", () => (pinned = true));
  for (const event of ["refresh", "focus", "online"]) addEventListener(event, refresh);
  document.addEventListener("visibilitychange", refresh);
  let polls = 0;
  setInterval(
    () => (++polls % SLOW_POLLS ? document.hidden || sync() : document.hidden ? sync() : refresh()),
    POLL_MS,
  );
}

async function start() {
  try {
    Object.assign(server, await call("GET", "capabilities"));
  } catch (error) {
    const again = button("small", () => location.reload(), "Try again");
    return fill(turns, el("div.callout.bad", { role: "alert" }, el("p", error.message), again));
  }
  wire();
  openLinked();
  await learnModel();
}

for (const node of document.querySelectorAll("[data-icon]")) node.prepend(icon(node.dataset.icon));
addEventListener("hashchange", adoptToken);
adoptToken();
attempt(start);

// The message box: its draft, which stays with its chat, what Enter does, and what the chat waits for.
import { local, server } from "./api.js";
import { attempt, button, byId, el, fill, icon, onEnter, onPress, place, toast } from "./dom.js";
import { upload, workspace } from "./files.js";
import { kindOf, offersToKeep, openDecision, saidDuring, skillCall, splitPrompt } from "./record.js";
import { brief, titleOf } from "./steps.js";
import { fileIcon } from "./viewer.js";
import { duration, fileName } from "./words.js";

const prompt = byId("prompt");
let [chat, files, uploads, sending] = [null, [], 0, false];

const draftOf = (key) => JSON.parse(local.get(`draft:${key}`)) ?? { text: "", files: [] };
const keepDraft = (key, draft) =>
  local.set(`draft:${key}`, (draft.text || draft.files.length) && JSON.stringify(draft));

/** Changes a chat's draft, also if another is on screen by now. */
function edit(key, change) {
  const draft = key === chat.key ? { text: prompt.value, files } : draftOf(key);
  keepDraft(key, Object.assign(draft, change(draft)));
  if (key === chat.key) showDraft(draft);
}

function showDraft(draft) {
  if (prompt.value !== draft.text) prompt.value = draft.text;
  files = draft.files;
  prompt.style.height = "auto";
  prompt.style.height = `${prompt.scrollHeight}px`;
  const chip = (path) => {
    const remove = () => edit(chat.key, () => ({ files: files.filter((one) => one !== path) }));
    const named = { ariaLabel: `Leave ${fileName(path)} out of this message` };
    return el(
      "li",
      fileIcon(path),
      el("span.name", fileName(path)),
      button("quiet", remove, named, icon("close")),
    );
  };
  place(byId("attached"), files.map(chip), uploads > 0 && el("li", icon("spin"), "Adding…"));
  showState();
}

export function composeFor(next) {
  const early = chat ? "" : prompt.value; // typed while the page was connecting
  const draft = draftOf((chat = next).key);
  showDraft({ ...draft, text: early || draft.text });
}

export function suggest(text) {
  edit(chat.key, (draft) => ({
    text: draft.text.includes(text) ? draft.text : `${text}\n${draft.text}`.trim(),
  }));
  prompt.focus();
}

/** With all that was typed during the turn, as the agent goes on from before it. */
export const tryAgain = (turn) => {
  const [typed, named] = splitPrompt(turn.prompt);
  suggest([typed, ...saidDuring(turn), named && `Attached: ${named}`].filter(Boolean).join("\n\n"));
};

/** The next message names what was added, so that "this file" means something to the agent. */
export async function addFiles(added) {
  const { key } = chat;
  const name = (path) => edit(key, (draft) => ({ files: [...new Set([...draft.files, path])] }));
  uploads++;
  edit(chat.key, () => ({}));
  for (const file of added) await attempt(async () => (await upload(file)) && name(file.name));
  uploads--;
  edit(chat.key, () => ({}));
  prompt.focus();
}

/** One that was undone, renamed or deleted since. */
export function dropMissingFiles() {
  const there = files.filter((path) => workspace.paths.includes(path));
  if (!uploads && !workspace.truncated && there.length < files.length)
    edit(chat.key, () => ({ files: there }));
}

async function deliver(target, text) {
  const [turn, decision] = [target.running, openDecision(target.running)];
  if (decision?.request.kind === "question") return target.decide(decision.id, { answer: text });
  if (turn?.status === "completed" || offersToKeep(decision?.request)) await target.stop(); // only the offer goes
  if (!target.running) return target.send(text);
  if (decision?.request.optional) throw new Error("Reply to the question above first.");
  if (skillCall(turn) || !(decision || server.capabilities.guidance))
    throw new Error(
      decision ? "Approve or refuse the change first." : "It is still working. Wait for it, or press Stop.",
    );
  return decision ? target.decide(decision.id, { approved: false, reason: text }) : target.steer(text);
}

async function send() {
  const [target, typed, named] = [chat, prompt.value, files];
  if (!target || sending || !typed.trim()) return;
  if (!target.loaded) await target.load();
  if (!target.loaded) throw new Error("This chat is not loaded yet, so nothing was sent.");
  const holder = target.summary?.agent ?? server.agent;
  if (holder !== server.agent)
    throw new Error(`This chat was with ${holder}. To ask ${server.agent}, start a new chat.`);
  if (uploads) return toast("Wait until the file has been added.", "bad");
  const unnamed = named.filter((path) => !typed.includes(path));
  sending = true;
  showState();
  try {
    await deliver(target, typed.trim() + (unnamed.length ? `\n\nAttached: ${unnamed.join(", ")}` : ""));
    // Only now, so that a refusal loses nothing that was typed.
    edit(target.key, ({ text }) => ({
      text: text.startsWith(typed) ? text.slice(typed.length) : text,
      files: [],
    }));
    dispatchEvent(new Event("sent"));
  } finally {
    sending = false;
    showState();
  }
}

/** What the turn waits for: words for everyone, and a figure that moves, which a screen reader is spared. */
function waitingFor(turn, now) {
  const { passing, heardAt = now } = turn;
  const open = turn.events.findLast((one) => one.open && kindOf(one) !== "plan");
  if (passing?.type === "notice") {
    const bar = el("progress", { max: passing.total, value: passing.done });
    return [passing.text, [bar, `${Math.floor((100 * passing.done) / (passing.total || 1))}%`]];
  }
  const left = passing ? heardAt + (passing.delay ?? 0) - now : 0;
  if (left > 0)
    return [`The model cannot answer now. ${brief(passing.reason)}`, `Trying again in ${duration(left)}`];
  const [last, silent] = [turn.events.at(-1), now - heardAt > 5];
  const elapsed = now - (turn.startedAt ?? now) >= 2 && duration(now - turn.startedAt);
  if (open && kindOf(open) === "tool" && (open.arguments || !silent)) return [`${titleOf(open)}…`, elapsed];
  if (last?.level === "info") return [brief(last.text), elapsed];
  if (skillCall(turn) || !silent) return ["Working…", elapsed];
  return [
    `Waiting for ${server.model ? "the model" : server.agent}…`,
    `Nothing for ${duration(now - heardAt)}`,
  ];
}

export function showState() {
  const [turn, decision] = [chat.running, openDecision(chat.running)];
  const working = turn?.status === "running";
  const offered = offersToKeep(decision?.request)
    ? "You can keep this as a saved tool, below the answer."
    : "";
  const [words, figure] = !working
    ? [offered]
    : decision
      ? ["Waiting for you"]
      : waitingFor(turn, Date.now() / 1000);
  if (byId("status").textContent !== words)
    fill(byId("status"), words && icon(decision ? "dot" : "spin"), words && el("span", words));
  fill(byId("elapsed"), figure);
  const focused = document.activeElement;
  byId("stop").hidden = !working;
  byId("send").hidden = working && !prompt.value.trim();
  byId("send").disabled = sending || !chat.loaded;
  if (focused.matches("#stop, #send") && (focused.hidden || focused.disabled)) prompt.focus();
  const ask = server.files ? "Ask about your files" : "Ask anything";
  const during =
    decision?.request.kind === "question"
      ? "Type your answer"
      : decision
        ? "Say what to do instead"
        : "Add to your request";
  prompt.placeholder =
    working && !skillCall(turn) && (decision || server.capabilities.guidance) ? during : ask;
}

byId("composer").onsubmit = (event) => (event.preventDefault(), attempt(send));
onEnter(prompt, send);
onPress(byId("stop"), () => chat.stop());
prompt.oninput = () => chat && edit(chat.key, () => ({}));
setInterval(() => chat?.running && showState(), 1000);

// A live turn, folded from its events into the shape in which the server stores it. Pure.
//
// The server's record holds each item's end event. Here an item that has only begun has that same shape,
// and is marked `open`. So one drawing serves both, and the stored record can take over at any time.

const KEPT_OUTPUT = 100000;
const BLANK = { text: "", json: "", output: "", steps: [], open: true };

export const kindOf = (item) => item.type.split("_")[0];
export const keyOf = (item) =>
  item.id === undefined ? `event:${item.seq}` : `${kindOf(item) === "decision" ? "ask" : "item"}:${item.id}`;

export const blankTurn = (runId, prompt = "") => ({
  runId,
  prompt,
  status: "running",
  endedAt: null,
  events: [],
  result: null,
});

export function take(turn, event, now) {
  const { type } = event;
  const at = event.id === undefined ? -1 : turn.events.findLastIndex((one) => keyOf(one) === keyOf(event));
  const item = turn.events[at];
  if (["usage_updated", "stderr", "raw", "spawned"].includes(type)) return;
  const measured = type === "notice" && event.total !== null;
  Object.assign(turn, { heardAt: now, passing: measured || type === "retrying" ? event : null });
  if (type === "run_started") turn.prompt = event.prompt;
  else if (type === "run_ended") end(turn, event, now);
  else if (type === "dropped") for (const one of turn.events) one.gapped = one.open;
  else if (type.endsWith("_started"))
    turn.events.push({ ...BLANK, ...event, type: `${kindOf(event)}_ended` });
  else if (type.endsWith("_ended")) turn.events[item ? at : turn.events.length] = event;
  else if (item) grow(item, event);
  else if (!measured && event.id === undefined) turn.events.push(event);
}

function grow(item, event) {
  if (event.type === "tool_arguments_delta") item.json += item.gapped ? "" : event.text;
  else if (event.type === "tool_output_delta") item.output = (item.output + event.text).slice(-KEPT_OUTPUT);
  else if (event.type.endsWith("_delta")) {
    // Lost deltas show as a marked gap until the end brings the whole text.
    item.text += item.gapped ? ` […] ${event.text}` : event.text;
    item.gapped = false;
  } else Object.assign(item, event, { type: item.type });
}

function end(turn, { status, reason, message, result }, now) {
  const text = status === "completed" ? result.text : "";
  Object.assign(turn, { status, reason, message, endedAt: now, result: { ...result, text } });
}

export const isOver = (turn) => turn.endedAt !== null;
export const offersToKeep = (request) => request?.action === "persist_tool";
export const openDecision = (turn) => turn?.events.find((one) => one.open && kindOf(one) === "decision");
export const skillCall = (turn) =>
  turn.events[0]?.name === "run_skill" && turn.events[0].id === "run_skill" ? turn.events[0] : undefined;

/** What the user typed while the turn ran: answers, corrections and guidance. */
export function saidDuring(turn) {
  return turn.events
    .map((one) => {
      if (one.type === "guided") return one.text;
      if (one.by !== "host") return "";
      return one.reply.kind === "answer" ? `${one.request.text} ${one.reply.text}` : one.reply.reason;
    })
    .filter(Boolean);
}

/** The typed text, and the files that the page named after it. */
export function splitPrompt(prompt) {
  const [, typed = prompt, files] = /^(.*)\n\nAttached: ([^\n]+)$/s.exec(prompt) ?? [];
  return [typed, files];
}

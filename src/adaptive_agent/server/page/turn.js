// One request and all that came of it. Live or stored, it is drawn from the same record.
import { dispute, images, values, verdict } from "./answer.js";
import { server } from "./api.js";
import { extent, label } from "./changes.js";
import { card, settled } from "./decision.js";
import { Kept, button, el, fill, fold, icon, place, scrolling } from "./dom.js";
import { redoButton, undoButton } from "./history.js";
import { prose } from "./markdown.js";
import { isOver, keyOf, kindOf, offersToKeep, skillCall, splitPrompt } from "./record.js";
import { brief, plan, step } from "./steps.js";
import { downloadButton, view, workspaceFile } from "./viewer.js";
import { count, fileName, fullDate, visible } from "./words.js";

const FAILURES = {
  server_lost: "The server stopped before this was finished.",
  conflict: "A file was edited while this waited, so nothing was saved.",
  commit_failed: "The files could not be saved.",
  rate_limited: "The model's provider is turning requests away. Try again in a while.",
  llm_error: "The model did not answer.",
  skill_failed: "The saved tool could not handle this input. No file was changed.",
};
const CUT_SHORT = 1e9; // the notice in a lost run's log, which says no more than its failure
const SHOWN_ELSEWHERE = ["disputed", "denied", "unanswered_question"];
const squeezed = (text) => text.replace(/\s+/g, "");

function request({ prompt, startedAt }) {
  const [typed, files] = splitPrompt(prompt);
  const title = startedAt ? fullDate(startedAt) : "";
  return el("p.prompt", { dir: "auto", title }, typed, files && el("small", icon("clip"), visible(files)));
}

function failure({ status, reason, message }) {
  if (status === "cancelled") return el("p.remark", "Stopped before it was finished.");
  const [known, short] = [FAILURES[reason], brief(message ?? "")];
  const whole = reason !== "server_lost" && visible(message ?? "").trim();
  const told = known && reason !== "llm_error" && reason !== "commit_failed" ? "" : short;
  return el(
    "div.callout.bad",
    { role: "alert" },
    el("p", known && el("strong", `${known} `), told),
    whole && whole !== told && fold("step", "Details", scrolling("pre", whole)),
  );
}

function changed(changes, commit) {
  const item = (change) => {
    const exists = server.files && change.entry === "file" && change.kind !== "deleted" && !commit?.undone;
    const [file, named] = [workspaceFile(change.path), { ariaLabel: `Open ${fileName(change.path)}` }];
    const tools = exists && [button("small", () => view(file), named, "Open"), downloadButton(file)];
    const lasting = change.flags.includes("not_covered") && el("span.tag.changed", "Cannot be undone");
    return el("li", label(change), lasting, el("span.aside", extent(change)), tools);
  };
  const state = commit?.undone
    ? [
        icon("undo"),
        el("strong", "Undone"),
        el("span.meaning", "These changes were taken back."),
        redoButton(commit),
      ]
    : [
        icon("check"),
        el("strong", "Saved"),
        el("span.meaning", count(changes.length, "change")),
        undoButton(commit),
      ];
  return el(
    `div.changed-files.${commit?.undone ? "undone" : ""}`,
    el("header", state),
    el("ul.results", changes.map(item)),
  );
}

/** The text that is, or is about to be, the answer. It stands apart from the steps. */
function answerItem(turn) {
  const last = turn.events.findLast((one) => kindOf(one) === "text" && !one.superseded);
  if (!last || turn.status === "running")
    return last && (last.open || last === turn.events.at(-1)) ? last : null;
  return turn.status === "completed" && squeezed(turn.result.text).includes(squeezed(last.text))
    ? last
    : null;
}

/** The items on the way to the answer, the decisions that it waits for, and any offers with their outcomes. */
function partsOf({ events }, answer) {
  const first = events.findIndex((one) => offersToKeep(one.request));
  const afterwards = first < 0 ? [] : events.slice(first).filter((one) => one.request || one.level);
  const before = events.filter((one) => one !== answer && !afterwards.includes(one));
  const waits = (one) => one.open && one.request;
  return { rest: before.filter((one) => !waits(one)), waiting: before.filter(waits), afterwards };
}

export class TurnView {
  node = el("article.turn");
  #kept = new Kept();
  #stamp = "";

  /** `commit` is the turn's entry in the history. `actions` are those of its chat. */
  draw(turn, { commit, newest, actions }) {
    const stamp = isOver(turn) && JSON.stringify([turn.endedAt, turn.events.length, commit, newest]);
    if (stamp && stamp === this.#stamp) return this.node;
    this.#stamp = stamp;
    const keep = this.#kept.get.bind(this.#kept);
    const changes = turn.result?.changes.length ? turn.result.changes : (commit?.changes ?? []);
    const answer = answerItem(turn);
    const { rest, waiting, afterwards } = partsOf(turn, answer);
    const decision = (item) => this.#decision(item, turn, changes, actions);
    const broke = turn.status === "failed" || turn.status === "cancelled";
    const again = () => actions.again(turn);
    this.node.classList.toggle("over", isOver(turn));
    return this.#kept.into(
      this.node,
      keep("prompt", [turn.prompt, turn.startedAt], () => request(turn)),
      this.#course(rest, turn, decision),
      turn.status === "running" && answer && this.#draft(answer, turn),
      waiting.map(decision),
      turn.status === "completed" && this.#findings(turn, newest && actions.say),
      broke && keep("failure", [turn.status, turn.message], () => failure(turn)),
      turn.status !== "running" &&
        changes.length > 0 &&
        keep("changes", [changes.length, commit], () => changed(changes, commit)),
      broke && keep("again", null, () => el("p", button("small", again, icon("undo"), "Try again"))),
      afterwards.map((one) =>
        one.request ? decision(one) : keep(keyOf(one), null, () => el("p.remark", visible(one.text))),
      ),
    );
  }

  /** Each stretch of work folds into one line. What was asked, replied and warned of stays in sight. */
  #course(items, turn, decision) {
    const [keep, parts, told] = [this.#kept.get.bind(this.#kept), [], new Set()];
    for (const item of items) {
      const [kind, key] = [kindOf(item), keyOf(item)];
      const remark = kind === "notice" ? item.text : kind === "retrying" && item.reason;
      if (item.seq === CUT_SHORT && kind === "notice") continue;
      if (remark && told.size === told.add(remark).size) continue;
      if (kind === "decision") parts.push(decision(item));
      else if (kind === "guided")
        parts.push(keep(key, null, () => el("p.prompt", { dir: "auto" }, item.text)));
      else if (kind === "plan") parts.push(keep(key, [item.steps, item.text], () => plan(item)));
      else if (item.level === "warning")
        parts.push(keep(key, null, () => el("p.callout.warn", visible(item.text))));
      else if (kind === "tool" || remark || item.text?.trim()) {
        if (!Array.isArray(parts.at(-1))) parts.push([]);
        parts.at(-1).push(item);
      }
    }
    return parts.map((part) => (Array.isArray(part) ? this.#work(part, turn) : part));
  }

  #work(items, turn) {
    const withdrawn = turn.status === "failed" || turn.status === "cancelled";
    const node = this.#kept.get(`work:${keyOf(items[0])}`, null, () =>
      fold("work", el("span"), el("div.steps")),
    );
    const active = turn.status === "running" && !turn.events.some((one) => one.open && one.request);
    if (node.active !== active) node.open = node.active = active;
    fill(node.querySelector("span"), count(items.length, "step"));
    const drawn = items.map((item) => {
      const stamp = [Boolean(item.open), kindOf(item) === "text" && withdrawn];
      const made = this.#kept.get(keyOf(item), stamp, () => step(item, withdrawn));
      if (item.open || !made.drawn) made.update?.(item);
      return Object.assign(made, { drawn: true });
    });
    place(node.lastChild, drawn);
    return node;
  }

  /** Text that stays open while other work goes on has yet to be accepted. */
  #draft(item, turn) {
    const node = this.#kept.get("answer", null, prose).show(item.text);
    node.classList.add("answer");
    node.classList.toggle("draft", turn.events.at(-1) !== item);
    return node;
  }

  #decision(item, turn, changes, { decide }) {
    const key = keyOf(item);
    if (item.open && !isOver(turn))
      return this.#kept.get(key, "open", () =>
        card(item, { runId: turn.runId, decide, correctable: !skillCall(turn) }),
      );
    const reply = item.reply ?? { kind: "deny" };
    const saves = reply.kind === "allow" && item.request.pending;
    const next = turn.events.slice(turn.events.indexOf(item) + 1).find((one) => one.request);
    const outdated = next?.request.action === "rerun";
    const unsaved = Boolean(saves && (outdated || (turn.status !== "running" && !changes.length)));
    return this.#kept.get(key, unsaved, () => settled({ by: "withdrawn", ...item, reply }, unsaved));
  }

  /** The verdict comes before the values, so that a long table cannot push it out of sight. */
  #findings(turn, say) {
    const [{ result }, keep] = [turn, this.#kept.get.bind(this.#kept)];
    const text = result.text && keep("answer", null, prose).show(result.text);
    if (text) text.classList.remove("draft");
    if (text) text.classList.add("answer");
    const unsaid = result.attention.filter(({ reason }) => !SHOWN_ELSEWHERE.includes(reason));
    const ran = Boolean(skillCall(turn)) && result.programs.length > 0;
    const judged = ran || result.verdict !== "unchecked" || (result.text && !result.attention.length);
    return [
      result.verdict === "disputed" && keep("dispute", Boolean(say), () => dispute(result, say)),
      text,
      judged && keep("verdict", null, () => verdict(result, ran)),
      keep("attention", null, () => unsaid.map(({ message }) => el("p.callout.warn", visible(message)))),
      keep("images", null, () => images(result.images)),
      keep("values", null, () => values(result)),
      result.programs.length > 0 &&
        !result.changes.length &&
        keep("untouched", null, () => el("p.remark.untouched", "No file was changed.")),
    ];
  }
}

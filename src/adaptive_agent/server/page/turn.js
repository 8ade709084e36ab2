// One request and all that came of it, drawn from raw events or from a stored result.
import { results } from "./changes.js";
import { Decision } from "./decision.js";
import { button, byId, el, fill, icon, visible } from "./dom.js";
import { Message, Plan, Reasoning, Tool } from "./steps.js";

const VERDICTS = {
  confirmed: ["shield", "Confirmed", "A second, independently written program agrees."],
  checked: ["check", "Checked", "The fixed checks pass. No second program confirmed it."],
  disputed: ["alert", "Disputed", "Do not rely on this answer until you have compared both sides."],
  unchecked: ["info", "Unchecked", "Nothing has verified this answer."],
};
const STARTS = {
  text_started: Message,
  reasoning_started: Reasoning,
  tool_started: Tool,
  plan_started: Plan,
};
const MOVES = {
  text_delta: (item, event) => item.grow(event.text),
  reasoning_delta: (item, event) => item.grow(event.text),
  tool_arguments_delta: (item, event) => item.grow(event.text),
  tool_output_delta: (item, event) => item.print(event.text),
  tool_called: (item, event) => item.called(event),
  plan_updated: (item, event) => item.update(event),
};
const squeezed = (text) => text.replace(/\s+/g, "");

function verdict({ verdict: name, checks }) {
  const [mark, word, meaning] = VERDICTS[name];
  const heading = [icon(mark), el("strong", word), el("span", meaning)];
  if (!checks.length) return el(`div.verdict.${name}`, el("p", heading));
  const line = (check) =>
    el(
      check.passed ? "li.done" : "li.failed",
      icon(check.passed ? "check" : "close"),
      el("span.text", visible(check.detail || check.name)),
    );
  const list = el("ul.plan", checks.map(line));
  return el(
    `details.verdict.${name}`,
    { open: name === "disputed" },
    el("summary", heading, icon("chevron")),
    list,
  );
}

export class Turn {
  node = el("article.turn");
  items = new Map();
  decisions = new Map();
  said = "";

  static stored({ prompt, result }) {
    const turn = new Turn();
    turn.take({ type: "run_started", prompt });
    turn.take({ type: "run_ended", status: "completed", result });
    return turn;
  }

  take(event) {
    const { type, id } = event;
    // Text that stays open while other work begins has yet to be accepted.
    if (type === "tool_started" || type === "decision_started")
      for (const text of this.node.querySelectorAll(":scope > .text.live")) text.classList.add("draft");
    if (type in STARTS) this.node.append(this.items.set(id, new STARTS[type](event)).get(id).node);
    else if (type in MOVES) MOVES[type](this.items.get(id), event);
    else if (type === "run_started") this.begin(event);
    else if (type === "run_ended") this.finish(event);
    else if (type === "decision_started") this.ask(event);
    else if (type === "decision_ended") this.settle(event);
    else if (type.endsWith("_ended")) this.endItem(event);
    else if (type === "notice") this.notice(event);
    else if (type === "retrying") this.notice({ text: `Trying again: ${event.reason}`, level: "info" });
    else if (type === "dropped") for (const item of this.items.values()) item.gapped = true;
  }

  begin({ run_id: runId, prompt }) {
    Object.assign(this, { runId, prompt });
    const [, typed = prompt, files] = /^(.*)\n\nAttached: ([^\n]+)$/s.exec(prompt) ?? [];
    this.node.append(
      el("p.prompt", { dir: "auto" }, typed, files && el("small", icon("clip"), visible(files))),
    );
  }

  endItem(event) {
    const item = this.items.get(event.id);
    this.items.delete(event.id);
    if (event.type === "text_ended" && !event.superseded) {
      this.said += squeezed(event.text);
      // An answer that waited for its checks and its approval belongs after them.
      if (item.node.classList.contains("draft") && !this.items.size) this.node.append(item.node);
    }
    item?.node.classList.remove("draft");
    item?.end(event);
  }

  ask(event) {
    const decision = new Decision(this.runId, event);
    this.decisions.set(event.id, decision);
    this.node.append(decision.node);
    // The card takes the focus, not its button: a stray Enter must approve nothing.
    if (!document.activeElement.value) decision.node.focus({ preventScroll: true });
  }

  settle(event) {
    this.decisions.get(event.id).end(event);
    this.decisions.delete(event.id);
    if (document.activeElement === document.body) byId("prompt").focus();
  }

  notice({ text, level, done, total }) {
    if (!total)
      return this.node.append(el(level === "warning" ? "p.callout.warn" : "p.remark", visible(text)));
    if (this.progress !== this.node.lastChild) this.node.append((this.progress = el("p.remark")));
    fill(this.progress, visible(text), el("progress", { max: total, value: done }));
  }

  finish({ status, result, message }) {
    const answered = status === "completed" && result.text;
    if (answered && !this.said.includes(squeezed(result.text))) {
      const answer = new Message();
      this.node.append(answer.node);
      answer.end({ text: result.text });
    }
    if (result.verdict !== "unchecked" || (answered && !result.attention.length))
      this.node.append(verdict(result));
    if (result.changes.length) this.node.append(results(result.changes));
    for (const { reason, message: text } of result.attention) {
      const told =
        reason === result.verdict || (this.runId && ["denied", "unanswered_question"].includes(reason));
      if (!told) this.node.append(el("p.callout.warn", visible(text)));
    }
    if (status === "cancelled") this.node.append(el("p.remark", "Stopped. Anything above is unfinished."));
    if (status === "failed") this.fail(message);
    this.node.classList.add("over");
  }

  fail(message) {
    for (const controls of this.node.querySelectorAll("fieldset")) controls.disabled = true;
    const again = () =>
      this.node.dispatchEvent(new CustomEvent("again", { bubbles: true, detail: this.prompt }));
    this.node.append(el("p.callout.bad", { role: "alert" }, visible(message)));
    if (this.prompt) this.node.append(el("p", button("small", again, icon("undo"), "Edit and try again")));
    this.node.classList.add("over");
  }
}

// The card for an approval, a plan review or a question.
import { call } from "./api.js";
import { previews } from "./changes.js";
import { button, el, icon, onEnter, scrolling, visible } from "./dom.js";
import { Prose } from "./markdown.js";
import { planSteps } from "./steps.js";

const UNANSWERED = {
  timeout: "No reply in time",
  withdrawn: "No longer needed",
  unattended: "Nobody to ask",
};

function subject(request) {
  if (request.kind === "question") return [request.text, []];
  if (request.kind === "plan_review")
    return [
      "Go ahead with this plan?",
      request.steps.length ? planSteps(request.steps) : new Prose(request.text).node,
    ];
  const style = request.needs_person ? "p.callout.warn" : request.optional ? "p.text" : "pre";
  return [
    request.title,
    [request.detail && scrolling(style, visible(request.detail)), previews(request.changes)],
  ];
}

function answering(request, reply) {
  const input = el("input", { placeholder: "Type your answer", ariaLabel: "Your answer", dir: "auto" });
  const answer = (text) => (text.trim() ? reply({ answer: text }) : input.focus());
  onEnter(input, () => answer(input.value));
  return [
    request.choices.length > 0 &&
      el(
        "div.choices",
        request.choices.map((one) => button("", () => answer(one), one)),
      ),
    input,
    button("", () => reply({ approved: false }), "Skip"),
    button("primary", () => answer(input.value), "Answer"),
  ];
}

function approving(request, reply) {
  const input = el("input", {
    placeholder: "Or say what to do instead",
    ariaLabel: "What to do instead",
    dir: "auto",
  });
  const refuse = () => reply({ approved: false, reason: input.value.trim() });
  const approve = button("primary", () => reply({ approved: true }), "Approve");
  // Approving would throw away what was typed, and do what the user was objecting to.
  input.oninput = () => (approve.disabled = Boolean(input.value.trim()));
  onEnter(input, () => input.value.trim() && refuse());
  return [!request.optional && input, button("", refuse, request.optional ? "Not now" : "Refuse"), approve];
}

function outcome({ reply, by, request }) {
  if (reply.kind === "answer") return ["check", "Answered", reply.text];
  if (reply.kind === "allow") return ["check", by === "policy" ? "Approved by policy" : "Approved"];
  const refused = request.kind === "question" || request.optional ? "Skipped" : "Refused";
  return ["close", UNANSWERED[by] ?? (by === "policy" ? "Refused by policy" : refused), reply.reason];
}

export class Decision {
  constructor(runId, { id, request }) {
    const controls = el("fieldset");
    const reply = async (json) => {
      controls.disabled = true;
      try {
        await call("POST", `runs/${runId}/decisions/${id}`, { json });
      } catch (error) {
        controls.disabled = false;
        throw error;
      }
    };
    const [title, body] = subject(request);
    const asks = request.kind === "question";
    const kicker = asks ? "Question" : request.optional ? "Optional" : "Needs your approval";
    this.title = visible(title);
    this.body = el("div.body", body);
    controls.append(el("div.actions", (asks ? answering : approving)(request, reply)));
    const header = el("header", el("p.kicker", kicker), el("h3", { dir: "auto" }, this.title));
    this.node = el(
      "section.decision",
      { tabIndex: -1, ariaLabel: `${kicker}: ${this.title}` },
      header,
      this.body,
      controls,
    );
  }

  end(event) {
    const [mark, word, said] = outcome(event);
    const summary = el(
      "summary",
      icon(mark),
      el("strong", word),
      el("span.gist", this.title),
      icon("chevron"),
    );
    if (!this.body.firstChild) this.body.append(el("p.text", this.title));
    const settled = el(`details.step.settled.${mark === "check" ? "ok" : "declined"}`, summary, this.body);
    this.node.replaceWith(settled, ...(said ? [el("p.prompt", { dir: "auto" }, said)] : []));
  }
}

// The card for an approval, a plan review, a question or an offer, and what is left of it once settled.
import { EXPLAIN, differences, meaning } from "./answer.js";
import { previews } from "./changes.js";
import { button, el, fold, icon, lazyFold, onEnter, scrolling } from "./dom.js";
import { prose } from "./markdown.js";
import { offersToKeep } from "./record.js";
import { planSteps } from "./steps.js";
import { visible } from "./words.js";

const UNANSWERED = { timeout: "No reply in time", withdrawn: "Withdrawn", unattended: "Nobody to ask" };

export function headline(request) {
  if (request.kind === "question") return request.text;
  if (request.kind === "plan_review") return "Go ahead with this plan?";
  return offersToKeep(request) ? "Keep this as a saved tool?" : visible(request.title);
}

/** `route` leads to the whole preview and the staged files, for as long as the decision is open. */
function subject(request, route) {
  if (request.kind === "plan_review")
    return request.steps.length ? planSteps(request.steps) : prose(request.text);
  if (offersToKeep(request)) {
    const [what, ...notes] = visible(request.detail).split("\n");
    const technical = [visible(request.title), ...notes].join("\n");
    return [
      el("p.text", { dir: "auto" }, what),
      el("p.remark", "You can then run it on a new file at any time, from Saved tools, with no model."),
      fold("step", "Technical notes", el("p.text", technical)),
    ];
  }
  const warns = request.needs_person || request.action === "write_file";
  const style = warns ? "p.callout.warn" : request.optional ? "p.text" : "pre";
  return [
    request.disputed?.length
      ? el(
          "div.dispute",
          el("h3", icon("alert"), "Two calculations disagree"),
          el("p", "The change below follows the first reading. Nothing is saved unless you approve it."),
          differences(request.disputed),
        )
      : request.detail && scrolling(style, visible(request.detail)),
    previews(request.changes, request.pending ? route : null),
  ];
}

function answering(request, reply) {
  const input = el("input", { placeholder: "Type your answer", ariaLabel: "Your answer", dir: "auto" });
  const answer = (text) => (text.trim() ? reply({ answer: text }) : input.focus());
  onEnter(input, () => answer(input.value));
  const choices = request.choices.map((one) => button("", () => answer(one), one));
  return [
    choices.length > 0 && el("div.choices", choices),
    input,
    button("", () => reply({ approved: false }), "Skip"),
    button("primary", () => answer(input.value), "Answer"),
  ];
}

function approving(request, reply, correctable) {
  const label = "Or say what to do instead";
  const input = el("input", { placeholder: label, ariaLabel: label, dir: "auto" });
  const refuse = () => reply({ approved: false, reason: input.value.trim() });
  // Not for a change that can be previewed: seeing it first is the point.
  const lasting = request.subject && !request.pending && !request.needs_person && !request.optional;
  const disputed = request.disputed?.length > 0;
  const yes = disputed ? "Approve the first" : offersToKeep(request) ? "Save tool" : "Approve";
  const approvals = [
    disputed && button("", () => reply({ approved: false }, EXPLAIN), "Explain the difference"),
    disputed && button("", () => reply({ approved: false }, meaning("second")), "Use the second"),
    lasting && button("", () => reply({ kind: "allow", scope: "session" }), "Always in this chat"),
    button(disputed ? "" : "primary", () => reply({ approved: true }), yes),
  ].filter(Boolean);
  // Approving would throw away what was typed, and do what the user was objecting to.
  input.oninput = () => approvals.forEach((one) => (one.disabled = Boolean(input.value.trim())));
  onEnter(input, () => input.value.trim() && refuse());
  if (request.optional) return [button("", refuse, "Not now"), approvals];
  return [correctable && input, button("", refuse, "Refuse"), approvals];
}

export function card({ id, request }, { runId, decide, correctable }) {
  const asks = request.kind === "question";
  const kicker = asks ? "Question" : request.optional ? "Optional" : "Needs your approval";
  const controls = el("fieldset");
  const reply = async (json, next) => {
    node.focus({ preventScroll: true });
    controls.disabled = true;
    await decide(id, json, next).catch((error) => {
      controls.disabled = false;
      throw error;
    });
  };
  controls.append(el("div.actions", (asks ? answering : approving)(request, reply, correctable)));
  const title = asks ? prose(request.text) : el("h2", { dir: "auto" }, headline(request));
  const node = el(
    `section.decision.${offersToKeep(request) ? "offer" : ""}`,
    { tabIndex: -1, ariaLabel: `${kicker}: ${headline(request)}` },
    el("header", el("p.kicker", kicker), title),
    !asks && el("div.body", subject(request, `runs/${runId}/decisions/${id}`)),
    controls,
  );
  return node;
}

function outcome({ reply, by, request }, unsaved) {
  if (unsaved) return ["failed", "alert", "Approved, but not saved"];
  if (reply.kind === "allow")
    return ["ok", "check", by === "policy" || by === "session" ? "Approved automatically" : "Approved"];
  const refused = request.kind === "question" || request.optional ? "Skipped" : "Refused";
  return ["declined", "close", UNANSWERED[by] ?? (by === "policy" ? "Not allowed here" : refused)];
}

export function settled(item, unsaved) {
  const { request, reply } = item;
  const said = reply.text || (item.by === "host" && reply.reason);
  const bubble = said && el("p.prompt", { dir: "auto" }, said);
  const [style, mark, word] = outcome(item, unsaved);
  if (request.kind === "question")
    return el("div.exchange", prose(request.text), bubble || el("p.remark", word));
  const summary = [icon(mark), el("strong", word), el("span.gist", headline(request))];
  const body = () => [el("p.text", headline(request)), subject(request, null)];
  return el("div.exchange", lazyFold(`step.settled.${style}`, summary, body), bubble);
}

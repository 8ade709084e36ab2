// What the agent does on the way to an answer. Each step has `update`, for as long as its item is open.
import { el, fill, fold, icon, scrolling } from "./dom.js";
import { prose } from "./markdown.js";
import { kindOf } from "./record.js";
import { asJson, entries, visible } from "./words.js";

const SHOWN_CHARS = 100000;
const TITLES = new Map(
  Object.entries({
    runPython: "Calculate",
    create_tool: "Write a tool",
    update_tool: "Mend a tool",
    listFiles: "Look through the files",
    readFile: "Read a file",
    writeFile: "Prepare a file",
    searchDocs: "Search the documents",
    listTools: "Search the saved tools",
    run_skill: "Run a saved tool",
    second_opinion: "Check with a second calculation",
  }),
);
const STEP_ICONS = { pending: "dot", active: "spin", done: "check", failed: "close" };

export const titleOf = (item) => TITLES.get(item.name) ?? visible(item.name);
const spell = (value) => (typeof value === "string" ? value : asJson(value));
const clipped = (text) =>
  visible(text.length > SHOWN_CHARS ? `${text.slice(0, SHOWN_CHARS)}\n[the rest is not shown]` : text);

/** The code or command in arguments that are still arriving, or else the JSON as it stands. */
function partialCode(json) {
  const found = /"(?:code|command|cmd|content)":\s*"((?:[^"\\]|\\u[\da-f]{4}|\\[^u])*)/i.exec(json);
  try {
    return found ? JSON.parse(`"${found[1]}"`) : json;
  } catch {
    return json;
  }
}

function inputOf(item) {
  if (!item.arguments) return partialCode(item.json.slice(0, SHOWN_CHARS));
  const { code, command, ...rest } = item.arguments;
  const lines = entries(rest).map(([key, value]) => `${key}: ${spell(value)}`);
  const programs = [code, command].filter((one) => one != null).map(spell);
  return [lines.join("\n"), ...programs].filter(Boolean).join("\n\n");
}

function gistOf({ arguments: given = {}, open, ok, output }) {
  const named = spell(given.command ?? given.name ?? given.path ?? given.file_path ?? given.query ?? "");
  if (open) return named;
  // A result begins with its point, and a traceback ends with it.
  const lines = output.split("\n").filter((line) => /[\p{L}\d]/u.test(line) && !line.endsWith(":"));
  return ok ? named || (lines[0] ?? "") : (lines.at(-1) ?? "Did not finish");
}

function tool({ open, ok, ...item }) {
  const [gist, input, output] = [el("span.gist"), scrolling("pre.code"), scrolling("pre.output")];
  const heading = [icon(open ? "spin" : ok ? "check" : "close"), el("strong", titleOf(item)), gist];
  const node = fold(`step.tool.${open ? "" : ok ? "ok" : "failed"}`, heading, input, output);
  const paint = (box, text) => {
    if (box.textContent === text) return;
    box.textContent = text;
    if (open) box.scrollTop = box.scrollHeight;
  };
  const update = (now) => {
    paint(gist, visible(gistOf(now).slice(0, 200)));
    paint(input, clipped(inputOf(now)));
    paint(output, clipped(now.output));
  };
  return Object.assign(node, { open: Boolean(open), update });
}

function words(style, title, open) {
  const text = prose();
  const node = title ? fold(`step.${style}`, [icon("info"), title], text) : el(`div.${style}`, text);
  return Object.assign(node, { open, update: (item) => text.show(item.text) });
}

export function planSteps(steps) {
  const item = ({ title, check, status }) =>
    el(
      `li.${status}`,
      { title: status },
      icon(STEP_ICONS[status]),
      el("span", title, check && el("small", `Check: ${check}`)),
    );
  return el("ol.plan", steps.map(item));
}

export const plan = ({ steps, text }) =>
  el("div.planned", el("p.kicker", "Plan"), steps.length ? planSteps(steps) : prose(text));

/** Whatever was said in a turn that did not complete is no answer, and may tell of things never done. */
export function step(item, withdrawn) {
  const kind = kindOf(item);
  if (kind === "tool") return tool(item);
  if (kind === "reasoning") return words("reasoning", "Reasoning", Boolean(item.open));
  if (kind === "text")
    return withdrawn || item.superseded ? words("superseded", "Draft, withdrawn", false) : words("comment");
  return fill(
    el("p.remark"),
    kind === "retrying" ? `Tried again: ${brief(item.reason)}` : visible(item.text),
  );
}

/** A provider's or a proxy's message in one line, without any web page that came with it. */
export function brief(message) {
  const [first] = visible(message)
    .trim()
    .split(/\n|<(?:!doctype|html|head|body)\b/i);
  return first.length > 300 ? `${first.slice(0, 300)}…` : first.trim();
}

// What the agent does on the way to an answer: text, reasoning, tool calls and plans.
import { el, fill, icon, scrolling, visible } from "./dom.js";
import { Prose } from "./markdown.js";

const SHOWN_CHARS = 100000;
const TITLES = new Map(
  Object.entries({
    runPython: "Run code",
    create_tool: "Write a tool",
    update_tool: "Mend a tool",
    listFiles: "List files",
    readFile: "Read a file",
    writeFile: "Prepare a file",
    searchDocs: "Search the documents",
    listTools: "Search the skills",
    second_opinion: "Check with a second program",
  }),
);
const STEP_ICONS = { pending: "dot", active: "spin", done: "check", failed: "close" };

const folded = (title, ...body) =>
  el("details.step", el("summary", icon("info"), title, icon("chevron")), body);

export class Message {
  constructor() {
    this.prose = new Prose();
    this.node = this.text = this.prose.node;
    this.text.classList.add("live");
  }

  /** Lost deltas show as a marked gap until the end brings the whole text. */
  grow(text) {
    this.prose.grow(this.gapped ? ` […] ${text}` : text);
    this.gapped = false;
  }

  end({ text, superseded }) {
    this.text.classList.remove("live");
    if (!text.trim()) return this.node.remove();
    this.prose.show(text);
    if (superseded) {
      const earlier = folded("Earlier draft, withdrawn");
      this.node.replaceWith(earlier);
      earlier.classList.add("superseded");
      earlier.append(this.text);
    }
  }
}

export class Reasoning extends Message {
  constructor() {
    super();
    this.node = folded("Reasoning", this.text);
    this.node.classList.add("reasoning");
    this.node.open = true;
  }

  end(event) {
    this.node.open = false;
    super.end(event);
  }
}

/** The code or command in arguments that are still arriving, or else the JSON as it stands. */
function partialCode(json) {
  const found = /"(?:code|command|cmd|content)":\s*"((?:[^"\\]|\\u[\da-f]{4}|\\[^u])*)/i.exec(json);
  try {
    return found ? JSON.parse(`"${found[1]}"`) : json;
  } catch {
    return json;
  }
}

const clipped = (text) =>
  text.length > SHOWN_CHARS ? `${text.slice(0, SHOWN_CHARS)}\n[the rest is not shown]` : text;

export class Tool {
  constructor({ name }) {
    [this.json, this.printed] = ["", ""];
    [this.mark, this.gist] = [icon("spin"), el("span.gist")];
    [this.input, this.output] = [scrolling("pre.code"), scrolling("pre.output")];
    const summary = el(
      "summary",
      this.mark,
      el("strong", TITLES.get(name) ?? visible(name)),
      this.gist,
      icon("chevron"),
    );
    this.node = el("details.step.tool", { open: true }, summary, this.input, this.output);
    summary.onclick = () => (this.touched = true);
  }

  grow(text) {
    if (this.gapped || this.json.length > SHOWN_CHARS) return;
    this.json += text;
    this.paint(this.input, () => partialCode(this.json));
  }

  called({ arguments: given }) {
    const { code, command, ...rest } = given;
    const spell = (value) => (typeof value === "string" ? value : JSON.stringify(value));
    const lines = Object.entries(rest).map(([key, value]) => `${key}: ${spell(value)}`);
    const programs = [code, command].filter((one) => one != null).map(spell);
    this.paint(this.input, null, [lines.join("\n"), ...programs].filter(Boolean).join("\n\n"));
    this.gist.textContent = visible(
      spell(command ?? rest.name ?? rest.path ?? rest.file_path ?? rest.query ?? ""),
    );
  }

  print(text) {
    this.printed = (this.printed + text).slice(-SHOWN_CHARS);
    this.paint(this.output, () => this.printed);
  }

  end({ ok, output }) {
    this.paint(this.output, null, output);
    this.mark.replaceWith(icon(ok ? "check" : "close"));
    this.node.classList.add(ok ? "ok" : "failed");
    // A result begins with its point, and a traceback ends with it.
    const lines = output.split("\n").filter((line) => /[\p{L}\d]/u.test(line) && !line.endsWith(":"));
    const point = visible((lines.at(ok ? 0 : -1) ?? "").slice(0, 200));
    this.gist.textContent = ok ? this.gist.textContent || point : point || "Did not finish";
    if (!this.touched) this.node.open = false;
  }

  /** Growing text is drawn once a frame. Final text is drawn at once, and calls off a pending draw. */
  paint(box, growing, final) {
    cancelAnimationFrame(box.frame);
    if (!growing) return (box.textContent = visible(clipped(final)));
    box.frame = requestAnimationFrame(() => {
      box.textContent = visible(growing());
      box.scrollTop = box.scrollHeight;
    });
  }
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

export class Plan {
  node = el("section.planned", { ariaLabel: "Plan" });

  update({ steps, text }) {
    fill(this.node, el("p.kicker", "Plan"), steps.length ? planSteps(steps) : new Prose(text).node);
  }

  end(event) {
    this.update(event);
    this.node.classList.add("over");
  }
}

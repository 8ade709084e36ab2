// Saved tools: the list, a form made from each one's schema, and its versions.
import { call } from "./api.js";
import { confirmed, dialog, form } from "./dialogs.js";
import { Kept, button, byId, el, fill, icon, toast } from "./dom.js";
import { pickFiles, upload, workspace } from "./files.js";
import { asJson, count, entries, fileName, fullDate, inWords, isObject, visible } from "./words.js";

const kept = new Kept();
const skillPath = ({ name }) => `skills/${encodeURIComponent(name)}`;
const refresh = () => dispatchEvent(new Event("refresh"));

// Each control has `read()`, which gives undefined for a field that was left empty.
function choice(options, chosen) {
  const node = el("select", el("option", { value: "" }, "Choose…"));
  node.offer = (value, text) => node.append(el("option", { value: asJson(value) }, text));
  for (const [value, text] of options) node.offer(value, text);
  if (options.some(([value]) => value === chosen)) node.value = asJson(chosen);
  return Object.assign(node, { read: () => (node.value ? JSON.parse(node.value) : undefined) });
}

function fileChoice(chosen) {
  const node = choice(
    workspace.paths.map((path) => [path, fileName(path)]),
    chosen,
  );
  const add = async ([file]) => {
    const known = workspace.paths.includes(file.name);
    if (!(await upload(file))) return;
    if (!known) node.offer(file.name, fileName(file.name));
    node.value = asJson(file.name);
  };
  node.beside = button("", () => pickFiles(add, false), icon("upload"), "Add a file");
  return node;
}

function typed(tag, properties, convert) {
  const node = el(tag, { dir: "auto", ...properties });
  return Object.assign(node, { read: () => (node.value.trim() ? convert(node.value) : undefined) });
}

function fromJson(name, lenient) {
  return (text) => {
    try {
      return JSON.parse(text);
    } catch {
      if (lenient) return text;
      throw new Error(`${inWords(name)} must be written as JSON.`);
    }
  };
}

function control(name, field, usual, isFile) {
  const type = [field.type].flat().find((one) => one !== "null");
  const words = (value) => (typeof value === "string" ? value : value === undefined ? "" : asJson(value));
  if (Array.isArray(field.enum))
    return choice(
      field.enum.map((one) => [one, visible(words(one))]),
      usual,
    );
  if (type === "boolean")
    return choice(
      [
        [true, "Yes"],
        [false, "No"],
      ],
      usual,
    );
  if (type === "integer" || type === "number")
    return typed(
      "input",
      { type: "number", step: type === "number" ? "any" : 1, value: words(usual) },
      Number,
    );
  if (type === "array" && ["string", "number", "integer", undefined].includes(field.items?.type)) {
    const item = field.items?.type === "string" ? String : fromJson(name, true);
    const value = Array.isArray(usual) ? usual.map(words).join("\n") : "";
    const split = (text) =>
      text
        .split("\n")
        .filter((line) => line.trim())
        .map((line) => item(line));
    return Object.assign(typed("textarea", { rows: 3, value }, split), { hint: "One on each line." });
  }
  if (type === "array" || type === "object")
    return typed("textarea", { rows: 3, value: words(usual) }, fromJson(name));
  if (isFile) return fileChoice(usual);
  return typed("input", { value: words(usual) }, type ? String : fromJson(name, true));
}

/** Known from what the tool read when it was saved. Failing that, a field's name has to tell. */
function namesAnInput(name, example, files) {
  if (example !== undefined && files.length) return files.includes(example);
  return /file|path|source|workbook/i.test(name) && !/out|dest|target|save|report|dir|folder/i.test(name);
}

async function runForm(skill, start) {
  const { properties, required } = skill.inputSchema;
  const declared = new Map([
    ...required.map((name) => [name, {}]),
    ...entries(isObject(properties) ? properties : {}),
  ]);
  const examples = new Map(entries(skill.example));
  const fields = [...declared].map(([name, given]) => {
    const field = isObject(given) ? given : {};
    const isFile = namesAnInput(name, examples.get(name), skill.files);
    const node = control(name, field, examples.get(name) ?? field.default ?? undefined, isFile);
    Object.assign(node, { id: `field-${encodeURIComponent(name)}`, required: required.includes(name) });
    const hint = [field.description, node.hint].filter((one) => typeof one === "string").join(" ");
    const title = el(
      "label",
      { htmlFor: node.id },
      inWords(node.beside ? name.replace(/(file_?)?path$/, "file") : name),
      !node.required && el("small", " (optional)"),
    );
    return {
      name,
      node,
      row: el("div.field", title, el("div.beside", node, node.beside), hint && el("small", visible(hint))),
    };
  });
  const fixed = !fields.some(({ node }) => node.beside) && skill.files.length > 0;
  const body = [
    el("p", { dir: "auto" }, visible(skill.description)),
    fields.map(({ row }) => row),
    fixed && el("p", `When it was saved, it read ${skill.files.map(fileName).join(", ")}.`),
    el("p", "You see any change to your files before it is made."),
  ];
  const run = () =>
    start(skill.name, Object.fromEntries(fields.map(({ name, node }) => [name, node.read()])));
  await form(inWords(skill.name), body, "Run", run);
}

function manage(skill) {
  const change = async (close, work, done) => {
    await work;
    close();
    toast(done);
    refresh();
  };
  const remove = async (close) => {
    const body = el("p", "The files and chats that it made stay as they are.");
    if (await confirmed(`Remove ${inWords(skill.name)}?`, body, "Remove", "danger"))
      await change(close, call("DELETE", skillPath(skill)), "The tool was removed.");
  };
  const line =
    (close) =>
    ({ version, savedAt, description }) => {
      const use = () =>
        change(
          close,
          call("POST", `${skillPath(skill)}/rollback`, { json: { version } }),
          `Version ${version} is now in use.`,
        );
      const state =
        version === skill.version
          ? el("span.tag.created", "In use")
          : button("small", use, `Use version ${version}`);
      const saved = savedAt && el("small", fullDate(Date.parse(savedAt) / 1000));
      return el(
        "li",
        el("header", el("span", el("strong", `Version ${version}`), saved), state),
        el("p", visible(description)),
      );
    };
  return dialog("ask", inWords(skill.name), (close) => [
    el("h2", inWords(skill.name)),
    el("ul.cards", skill.versions.toReversed().map(line(close))),
    el(
      "footer",
      button("", () => remove(close), icon("trash"), "Remove"),
      button("", close, { autofocus: true }, "Close"),
    ),
  ]);
}

/** `start(name, input)` runs one. */
export async function refreshSkills(start) {
  const { skills, warnings } = await call("GET", "skills");
  const row = (skill) => {
    const title = inWords(skill.name);
    return el(
      "li",
      el(
        "header",
        el(
          "span",
          el("strong", title),
          el(
            "small",
            `Version ${skill.version} · ${skill.uses ? `run ${count(skill.uses, "time")}` : "not run yet"}`,
          ),
        ),
      ),
      el("p", { dir: "auto" }, visible(skill.description)),
      el(
        "footer",
        button(
          "small.primary",
          () => runForm(skill, start),
          { ariaLabel: `Run ${title}` },
          icon("play"),
          "Run",
        ),
        button("small.quiet", () => manage(skill), { ariaLabel: `Manage ${title}` }, "Manage"),
      ),
    );
  };
  const none =
    "Ask for something that you do every week, and to keep it as a tool. It then runs from here, with no model.";
  kept.into(
    byId("skills"),
    skills.map((skill) => kept.get(skill.name, skill, () => row(skill))),
    warnings.map((text) => fill(el("li.warn"), visible(text))),
    !skills.length && el("li.empty", none),
  );
}

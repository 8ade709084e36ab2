// A chat as a file: a document to read, or a notebook or a script that gives its results again.
import { asRows } from "./answer.js";
import { call, chatPath, request } from "./api.js";
import { titleOf } from "./chats.js";
import { headline } from "./decision.js";
import { dialog } from "./dialogs.js";
import { button, el, save } from "./dom.js";
import { inWords, isObject, plain } from "./words.js";

const quoted = (text) => text.replace(/^/gm, "> ");
const line = (cells) =>
  `| ${cells.map((cell) => plain(cell).replace(/\|/g, "\\|").replace(/\n/g, " ")).join(" | ")} |`;

function finding({ name, value, status, second }) {
  const title = `**${inWords(name)}** (${status})`;
  const other =
    status === "disputed" && second != null ? `\n\nThe second calculation gave: ${plain(second, true)}` : "";
  if (!isObject(value) && !Array.isArray(value)) return `${title}: ${plain(value)}${other}`;
  const [heads, rows] = asRows(value);
  return `${title}\n\n${[heads, heads.map(() => "---"), ...rows].map(line).join("\n")}${other}`;
}

function exchange({ type, text, request: asked, reply, level }) {
  if (type === "guided") return quoted(text);
  if (level === "warning") return `Note: ${text}`;
  if (!asked || asked.optional) return "";
  const word = reply.kind === "allow" ? "Approved" : asked.kind === "question" ? "Skipped" : "Not approved";
  return `${headline(asked)}\n\n${quoted(reply.text ?? [word, reply.reason].filter(Boolean).join(": "))}`;
}

function section({ prompt, events, status, message, result, undone }) {
  const changes = result.changes.map((change) => `${change.path} (${change.kind})`).join(", ");
  return [
    "---",
    quoted(prompt),
    ...events.map(exchange),
    status === "completed" ? result.text : `*Not finished. ${message ?? ""}*`,
    ...result.values.map(finding),
    ...result.images.map(({ media_type: type, data }) => `![Chart](data:${type};base64,${data})`),
    ...result.assumptions.map((text) => `Assumed: ${text}`),
    changes && `${undone ? "Changed, then undone" : "Changed"}: ${changes}`,
    status === "completed" && `*This answer is ${result.verdict}.*`,
  ];
}

export function exportChat({ key, summary }) {
  const name =
    titleOf(summary)
      .replace(/[\\/:*?"<>|.]/g, " ")
      .slice(0, 60)
      .trim() || "chat";
  const readable = async () => {
    const { turns } = await call("GET", chatPath(key));
    return new Blob([
      [`# ${titleOf(summary)}`, ...turns.flatMap(section)].filter(Boolean).join("\n\n"),
      "\n",
    ]);
  };
  const runnable = (format) => async () =>
    (await request("GET", `${chatPath(key)}/export?format=${format}`)).blob();
  const ways = [
    ["Document", "Questions, answers and tables, as Markdown.", "md", readable],
    ["Notebook", "For Jupyter: the code, to get the same results again.", "ipynb", runnable("notebook")],
    ["Script", "The same code, as one Python file.", "py", runnable("script")],
  ];
  return dialog("ask", "Export this chat", (close) => [
    el("h2", "Export this chat"),
    ways.map(([title, what, ending, make]) =>
      button(
        "option",
        async () => (save(await make(), `${name}.${ending}`), close()),
        el("strong", title),
        el("small", what),
      ),
    ),
    el("footer", button("", close, "Cancel")),
  ]);
}

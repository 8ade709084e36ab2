// The workspace: its list, uploads and undo.
import { call, filePath } from "./api.js";
import { names } from "./changes.js";
import { attempt, button, byId, confirmed, el, fileName, fill, icon, size, toast } from "./dom.js";
import { fileIcon, view } from "./viewer.js";

/** Files added since the last message. It names them, so that "this file" means something to the agent. */
export const attached = new Set();
let largest = 0;
let uploads = 0;

export const uploading = () => uploads > 0;

export function showAttached() {
  const chip = (path) => {
    const remove = () => (attached.delete(path), showAttached());
    const named = { ariaLabel: `Leave ${fileName(path)} out of this message` };
    return el(
      "li",
      fileIcon(path),
      el("span.name", fileName(path)),
      button("quiet", remove, named, icon("close")),
    );
  };
  fill(byId("attached"), [...attached].map(chip), uploading() && el("li", icon("spin"), "Adding…"));
}

export async function refreshFiles() {
  if (byId("workspace").hidden) return;
  const { files, truncated, undo: latest } = await call("GET", "files");
  const row = (file) => {
    const parts = [
      fileIcon(file.path),
      el("span.name", fileName(file.path)),
      el("span.aside", size(file.size)),
    ];
    return el(
      "li",
      button("quiet", () => view(file.path), { title: fileName(file.path) }, parts),
    );
  };
  const remark = truncated ? "There are more files than fit here." : !files.length && "No files yet.";
  fill(byId("files"), files.map(row), remark && el("li.empty", remark));
  byId("undo").disabled = !latest;
}

async function undo() {
  const { undo: latest } = await call("GET", "files");
  if (!latest) return refreshFiles();
  const when = new Date(latest.time * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const body = [
    el("p", `Made ${when}. New files are removed, and the others go back to how they were.`),
    names(latest.changes),
  ];
  if (!(await confirmed("Undo the last change?", body, "Undo"))) return;
  const { changes } = await call("POST", "undo", { json: { id: latest.id } });
  for (const change of changes) if (change.kind === "deleted") attached.delete(change.path);
  showAttached();
  toast("The change was undone.");
  await refreshFiles();
}

async function upload(file) {
  const name = fileName(file.name);
  if (file.size > largest) throw new Error(`${name} is larger than the limit of ${size(largest)}.`);
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error(`${name} cannot be read. If it is a folder, add the files in it.`);
    });
  const replace = () => call("PUT", `${filePath(file.name)}?overwrite=true`, { body: file });
  try {
    await call("PUT", filePath(file.name), { body: file });
  } catch (error) {
    if (error.code !== "exists") throw error;
    const body = el("p", "The workspace has a file of that name. Undo can bring it back.");
    if (!(await confirmed(`Replace ${name}?`, body, "Replace"))) return;
    await replace();
  }
  attached.add(file.name);
}

async function add(files) {
  uploads++;
  showAttached();
  for (const file of files) await attempt(() => upload(file));
  uploads--;
  showAttached();
  byId("prompt").focus();
  await attempt(refreshFiles);
}

export function enableFiles(maxBytes) {
  largest = maxBytes;
  const picker = byId("picker");
  for (const id of ["workspace", "attach", "invite"]) byId(id).hidden = false;
  for (const id of ["add", "attach", "invite"]) byId(id).onclick = () => picker.click();
  byId("undo").onclick = () => attempt(undo);
  byId("prompt").placeholder = "Ask about your files";
  picker.onchange = () => (add([...picker.files]), (picker.value = ""));
  const dragging = (shown) => (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    byId("drop").hidden = !shown;
    if (event.type === "drop") add([...event.dataTransfer.files]);
  };
  addEventListener("dragover", dragging(true));
  addEventListener("drop", dragging(false));
  byId("drop").ondragleave = dragging(false);
  addEventListener("focus", () => refreshFiles().catch(() => {}));
}

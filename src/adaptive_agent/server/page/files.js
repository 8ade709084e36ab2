// The workspace's files: the list, adding, renaming and deleting.
import { call, filePath, inTurn, server } from "./api.js";
import { askForName, confirmed } from "./dialogs.js";
import { Kept, attempt, button, byId, el, icon, toast } from "./dom.js";
import { fileIcon, view, workspaceFile } from "./viewer.js";
import { fileName, size } from "./words.js";

const kept = new Kept();
export const workspace = { paths: null, truncated: false };
const refresh = () => dispatchEvent(new Event("refresh"));

async function rename(path, close) {
  const move = (to) => to === path || call("PATCH", filePath(path), { json: { path: to } });
  if (!(await askForName(`Rename ${fileName(path)}`, path, move))) return;
  close();
  refresh();
}

async function remove(path, close) {
  const body = el("p", "You can bring it back from History.");
  if (!(await confirmed(`Delete ${fileName(path)}?`, body, "Delete", "danger"))) return;
  await call("DELETE", filePath(path));
  close();
  toast(`${fileName(path)} was deleted.`);
  refresh();
}

const open = (path) =>
  view(workspaceFile(path), (close) => [
    button("small", () => rename(path, close), icon("pen"), "Rename"),
    button("small", () => remove(path, close), icon("trash"), "Delete"),
  ]);

export const refreshFiles = inTurn(async () => {
  const { files, truncated } = await call("GET", "files");
  Object.assign(workspace, { paths: files.map((file) => file.path), truncated });
  const row = ({ path, size: bytes }) => {
    const parts = [fileIcon(path), el("span.name", fileName(path)), el("span.aside", size(bytes))];
    return el(
      "li",
      button("quiet", () => open(path), { title: fileName(path) }, parts),
    );
  };
  const remark = truncated ? "There are more files than fit here." : !files.length && "No files yet.";
  const rows = files.map((file) => kept.get(file.path, file.size, () => row(file)));
  kept.into(byId("files"), rows, remark && el("li.empty", remark));
});

/** Resolves to whether the file was added. */
export async function upload(file) {
  const [name, largest] = [fileName(file.name), server.maxUploadBytes];
  if (file.size > largest) throw new Error(`${name} is larger than the limit of ${size(largest)}.`);
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error(`${name} cannot be read. If it is a folder, add the files in it.`);
    });
  try {
    await call("PUT", filePath(file.name), { body: file });
  } catch (error) {
    if (error.code !== "exists") throw error;
    const body = el("p", "You have a file of that name already. Undo can bring it back.");
    if (!(await confirmed(`Replace ${name}?`, body, "Replace"))) return false;
    await call("PUT", `${filePath(file.name)}?overwrite=true`, { body: file });
  }
  await refreshFiles();
  refresh();
  return true;
}

export function pickFiles(take, multiple = true) {
  const picker = Object.assign(byId("picker"), { multiple, value: "" });
  picker.onchange = () => attempt(() => take([...picker.files]));
  picker.click();
}

export function acceptDrops(take) {
  const dragging = (shown) => (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    byId("drop").hidden = !shown;
    if (event.type === "drop") take([...event.dataTransfer.files]);
  };
  addEventListener("dragover", dragging(true));
  addEventListener("drop", dragging(false));
  byId("drop").ondragleave = dragging(false);
}

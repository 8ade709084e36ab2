// Shows and downloads a file: one in the workspace, or one that waits for approval.
import { call, filePath, request } from "./api.js";
import { dialog } from "./dialogs.js";
import { button, el, fill, fold, icon, place, save, scrolling, table } from "./dom.js";
import { paged } from "./pager.js";
import { count, fileName, number, visible } from "./words.js";

const IMAGES = new Map([
  ...["png", "jpeg", "gif", "webp"].map((ending) => [ending, `image/${ending}`]),
  ["jpg", "image/jpeg"],
  ["svg", "image/svg+xml"],
]);
const [ROWS, COLUMNS, FAR] = [100, 100, 1e12];
const imageType = (path) => IMAGES.get(path.split(".").pop().toLowerCase());

export const isImage = (path) => Boolean(imageType(path));
export const fileIcon = (path) =>
  icon(isImage(path) ? "image" : /\.(csv|tsv|xls[xm]?|jsonl|parquet|db|sqlite3?)$/i.test(path) ? "table" : "file");
export const workspaceFile = (path) => ({ path, route: filePath(path) });

const fetched = async ({ route }) => (await request("GET", route)).blob();

/** A data URL has no origin, so a script in an SVG gains nothing even if the image is opened on its own. */
export async function picture(file) {
  const reader = new FileReader();
  reader.readAsDataURL(new Blob([await fetched(file)], { type: imageType(file.path) }));
  await new Promise((resolve) => (reader.onloadend = resolve));
  return el("img.picture", { src: reader.result, alt: fileName(file.path) });
}

export function downloadButton(file, ...label) {
  const download = async () => save(await fetched(file), file.path.split("/").pop());
  return button(
    "small",
    download,
    { ariaLabel: `Download ${fileName(file.path)}` },
    icon("download"),
    ...label,
  );
}

const letter = (index) =>
  (index < 26 ? "" : letter(Math.floor(index / 26) - 1)) + String.fromCharCode(65 + (index % 26));

function lines({ rows }, offset, column) {
  const width = Math.max(0, ...rows.map((row) => row.length));
  const across = (make) => Array.from({ length: width }, (_, at) => make(at));
  const line = (row, at) =>
    el(
      "tr",
      el("th", { scope: "row" }, number(offset + at + 1)),
      across((n) => el(/^[-+]?[\d.,]+%?$/.test(row[n]) ? "td.figure" : "td", visible(row[n] ?? ""))),
    );
  const node = table([el("span.unseen", "Row"), ...across((at) => letter(column + at))], rows.map(line));
  node.classList.add("sheet");
  return node;
}

function remarks({ notes, fault }) {
  const [doubts, others] = [true, false].map((doubt) => notes.filter((note) => note.doubt === doubt));
  return [
    fault && el("p.callout.bad", visible(fault)),
    doubts.map((note) => el("p.callout.warn", el("strong", "Worth a look: "), visible(note.text))),
    others.length > 0 &&
      fold(
        "step",
        [icon("info"), `${count(others.length, "note")} on how this file is read`],
        others.map((note) => el("p.text", visible(note.text))),
      ),
  ];
}

function sheetView(read, first) {
  let [known, column, shownFrom] = [first, 0, 0];
  const notes = el("div.remarks", remarks(first));
  const ask = async (query) => {
    const page = await read({ ...(first.sheet ? { sheet: first.sheet } : {}), ...query });
    if (page.fault !== known.fault) fill(notes, remarks(page));
    if (page.count >= known.count) known = page;
    return page;
  };
  const load = async (offset) => {
    let page = offset || column ? await ask({ offset, column }) : first;
    while (!page.complete && page.count < offset + ROWS) page = await ask({ offset, column });
    shownFrom = offset;
    return { node: lines(page, offset, column), shown: page.rows.length };
  };
  const pages = paged({ size: ROWS, load, total: () => known.count, growing: () => !known.complete });
  const stretches = Array.from({ length: Math.ceil(first.width / COLUMNS) }, (_, at) => at * COLUMNS);
  const columns = el(
    "select",
    { ariaLabel: "Columns", onchange: () => ((column = Number(columns.value)), pages.go(shownFrom)) },
    stretches.map((value) => el("option", { value }, `Columns from ${letter(value)}`)),
  );
  // The server counts for a second at a time, and only while someone is looking.
  const countOn = async () => {
    while (!known.complete && pages.isConnected) await ask({ offset: FAR, limit: 0 }).then(pages.relabel);
  };
  pages
    .go(0)
    .then(countOn)
    .catch(() => {});
  return [notes, stretches.length > 1 && columns, pages];
}

async function contents(file) {
  if (isImage(file.path)) return scrolling("div.grid.frame", await picture(file));
  const read = (query) =>
    call("GET", `${file.route}?${new URLSearchParams({ preview: "", offset: 0, limit: ROWS, ...query })}`);
  const first = await read({});
  const fault = first.fault && el("div.remarks", el("p.callout.warn", visible(first.fault)));
  if (first.kind === "binary")
    return [fault, el("p.empty", "This kind of file cannot be shown here. Download it to open it.")];
  if (first.kind !== "lines") {
    const bare = first.kind === "document" && el("p.foot", "Only its text is shown, with no pictures.");
    const more = first.truncated && el("p.foot", "This is how it begins. Download it to see it all.");
    return [fault, scrolling("pre.grid", visible(first.text)), bare, more];
  }
  const body = el("div.paged", sheetView(read, first));
  const tabs = first.sheets.map((sheet) => {
    const choose = async () => {
      const page = await read({ sheet });
      place(body, page.kind === "lines" ? sheetView(read, page) : el("p.empty", page.fault));
      for (const tab of tabs) tab.ariaPressed = tab.sheet === sheet;
    };
    return button("small.tab", choose, { sheet, ariaPressed: sheet === first.sheet }, visible(sheet));
  });
  return [tabs.length > 0 && el("div.sheets", { role: "group", ariaLabel: "Sheets" }, tabs), body];
}

/** `actions(close)` gives more buttons. */
export async function view(file, actions = () => []) {
  const body = el("div.paged", el("p.empty", icon("spin"), "Opening…"));
  contents(file).then(
    (shown) => fill(body, shown),
    (error) => fill(body, el("p.empty", { role: "alert" }, error.message)),
  );
  await dialog("viewer", fileName(file.path), (close) => [
    el(
      "header",
      fileIcon(file.path),
      el("h2.name", fileName(file.path)),
      file.label && el("span.tag.changed", file.label),
      el("div.tools", actions(close), downloadButton(file, "Download")),
      button("quiet", close, { ariaLabel: "Close", autofocus: true }, icon("close")),
    ),
    body,
  ]);
}

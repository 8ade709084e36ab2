// A change to a file: as a preview before it is made, and as a result after.
import { button, cell, count, el, fileName, icon, scrolling, size, visible } from "./dom.js";
import { downloadButton, fileIcon, isImage, picture, view } from "./viewer.js";

const OPEN_PREVIEWS = 5;
const KINDS = { created: "New", changed: "Changed", renamed: "Renamed", deleted: "Deleted" };
const WARNINGS = {
  symlink: "This is a link to another file.",
  executable: "This file can be run as a program.",
  vcs_hook: "Version control may run commands from this file.",
  formula: "A spreadsheet would run some new cells as formulas.",
};

function label(change) {
  const name = fileName(change.path) + (change.entry === "folder" ? "/" : "");
  return [
    fileIcon(change.path),
    el("span.name", change.old_path ? `${fileName(change.old_path)} → ${name}` : name),
    el(`span.tag.${change.kind}`, KINDS[change.kind]),
  ];
}

function extent({ table, entry, size: now, old_size: before }) {
  const counts = ["added", "changed", "removed"].filter((sort) => table?.[sort]);
  if (counts.length) return counts.map((sort) => `${count(table[sort], "row")} ${sort}`).join(", ");
  return entry === "file" ? [before, now].filter(Number.isInteger).map(size).join(" → ") : "";
}

function changedCells([before, after]) {
  return after.map((value, at) =>
    value === before[at]
      ? cell(value)
      : el("td", el("del", visible(before[at] ?? "")), " ", el("ins", visible(value))),
  );
}

function rows(table) {
  const row = (sort, sign, cells) =>
    el(`tr.${sort}`, el("td.sign", { ariaLabel: sign && sort }, sign), cells);
  // Cells can be compared by position only while the columns stay.
  const changed = ([before, after]) =>
    table.old_columns || before.length !== after.length
      ? [row("removed", "−", before.map(cell)), row("added", "+", after.map(cell))]
      : row("changed", "~", changedCells([before, after]));
  const shown = [
    ...table.changed_rows.map(changed),
    ...table.removed_rows.map((cells) => row("removed", "−", cells.map(cell))),
    ...table.added_rows.map((cells) => row("added", "+", cells.map(cell))),
  ];
  const titles = (columns) => columns.map((name) => el("th", visible(name)));
  const head = table.old_columns
    ? el("thead", row("removed", "−", titles(table.old_columns)), row("added", "+", titles(table.columns)))
    : el("thead", row("same", "", titles(table.columns)));
  const more = table.added + table.changed + table.removed - shown.length;
  return [
    scrolling("div.grid", el("table", head, el("tbody", shown))),
    more > 0 && el("p.foot", `And ${count(more, "more row")}.`),
    table.reordered && el("p.foot", "The order of the rows changes."),
    table.old_columns && el("p.foot", "The columns change."),
  ];
}

function diff(text) {
  const lines = visible(text)
    .replace(/^--- .*\n\+\+\+ .*\n/, "")
    .replace(/\n$/, "")
    .split("\n");
  const sort = (line) => ({ "+": "added", "-": "removed", "@": "place" })[line[0]] ?? "same";
  const worded = (line) => line.replace(/^@@ \S+ \+(\d+).*/, (_, start) => `From line ${Math.max(1, start)}`);
  return scrolling(
    "pre.diff",
    lines.map((line) => el(`span.${sort(line)}`, `${worded(line)}\n`)),
  );
}

/** Warnings stay outside the part that folds away. */
export function previews(changes) {
  return changes.map((change, at) => [
    el(
      "details.change",
      { open: at < OPEN_PREVIEWS && !(isImage(change.path) && change.kind === "created") },
      el("summary", label(change), el("span.aside", extent(change)), icon("chevron")),
      change.table && rows(change.table),
      change.diff && (!change.table || change.table.partial) && diff(change.diff),
      change.truncated && !change.table && el("p.foot", "Only part of this change is shown."),
      change.notes.map((note) => el("p.foot", visible(note))),
    ),
    change.flags.map((flag) => el("p.callout.warn", `${fileName(change.path)}: ${WARNINGS[flag] ?? flag}`)),
  ]);
}

export const names = (changes) =>
  el(
    "ul.results",
    changes.map((change) => el("li", label(change))),
  );

export function results(changes) {
  let pictures = 0;
  const items = changes.map((change) => {
    const exists = change.entry === "file" && change.kind !== "deleted";
    const item = el("li", label(change), el("span.aside", extent(change)));
    if (!exists || document.getElementById("workspace").hidden) return item;
    const named = { ariaLabel: `View ${fileName(change.path)}` };
    item.append(
      button("small", () => view(change.path), named, "View"),
      downloadButton(change.path),
    );
    if (isImage(change.path) && pictures++ < OPEN_PREVIEWS)
      picture(change.path).then(
        (image) => item.append(el("figure", image)),
        () => {},
      );
    return item;
  });
  return el("ul.results", { ariaLabel: "Files that changed" }, items);
}

// A change to a file: by sheet and cell before it is made, and by name after.
import { call } from "./api.js";
import { button, el, fill, lazyFold, scrolling, table } from "./dom.js";
import { paged } from "./pager.js";
import { fileIcon, isImage, picture, view } from "./viewer.js";
import { count, fileName, number, size, visible } from "./words.js";

const [OPEN_PREVIEWS, ROWS, LINES, CONTEXT] = [5, 50, 500, 40];
const KINDS = { created: "New", changed: "Changed", renamed: "Renamed", deleted: "Deleted" };
const WARNINGS = {
  symlink: "This is a link to another file.",
  executable: "This file can be run as a program.",
  vcs_hook: "Version control may run commands from this file.",
  formula: "A spreadsheet would run some new cells as formulas.",
};

export function label(change) {
  const name = fileName(change.path) + (change.entry === "folder" ? "/" : "");
  return [
    fileIcon(change.path),
    el("span.name", change.old_path ? `${fileName(change.old_path)} → ${name}` : name),
    el(`span.tag.${change.kind}`, KINDS[change.kind]),
  ];
}

const sheetsOf = (change) => (change.sheets.length ? change.sheets : change.table ? [change.table] : []);

export function extent(change) {
  const sum = (sort) => sheetsOf(change).reduce((total, sheet) => total + sheet[sort], 0);
  const counts = ["changed", "added", "removed"].filter(sum);
  if (counts.length) return counts.map((sort) => `${count(sum(sort), "row")} ${sort}`).join(", ");
  return change.entry === "file"
    ? [change.old_size, change.size].filter(Number.isInteger).map(size).join(" → ")
    : "";
}

/** One side of a changed cell. In a long one the part that differs is marked, and what is far from it folds. */
function side(tag, text, other) {
  if (!text) return el("span.blank", "empty");
  const [mine, theirs] = [[...text], [...other]];
  const most = Math.min(mine.length, theirs.length);
  let [head, tail] = [0, 0];
  const fine = mine.length > CONTEXT || text.trim() === other.trim();
  while (fine && head < most && mine[head] === theirs[head]) head++;
  while (fine && head + tail < most && mine.at(-tail - 1) === theirs.at(-tail - 1)) tail++;
  const part = (from, to) => visible(mine.slice(from, to).join(""));
  const folded = (from, to) => {
    if (to <= from) return null;
    const node = button("link", () => node.replaceWith(part(from, to)), { ariaLabel: "Show the rest" }, "…");
    return node;
  };
  const [end, before] = [mine.length - tail, Math.max(0, head - CONTEXT)];
  const differing = part(head, end).replace(/^ +| +$/g, (spaces) => "·".repeat(spaces.length));
  const marked = differing && el(tag, differing);
  return [
    folded(0, before),
    part(before, head),
    marked,
    part(end, end + CONTEXT),
    folded(end + CONTEXT, mine.length),
  ];
}

function changedCells(rows) {
  const cellOf = (tag, value, other, formula) =>
    el(
      "td.wraps",
      value === other && value ? visible(value) : side(tag, value, other),
      formula && el("code", visible(formula)),
    );
  const line = (row) => (cell) =>
    el(
      "tr.changed",
      el("td.wraps", visible(row.label), el("code.place", cell.address || String(row.number ?? ""))),
      el("td.wraps", visible(cell.column)),
      cellOf("del", cell.old, cell.new, cell.old_formula),
      cellOf("ins", cell.new, cell.old, cell.new_formula),
    );
  return table(
    ["Row", "Column", "Before", "After"],
    rows.map((row) => row.cells.map(line(row))),
  );
}

function wholeRows(rows, kind, order) {
  // Two columns may share a name, so the nth cell of a name goes under the nth such heading.
  const keyed = (names) =>
    names.map((name, at) => `${names.slice(0, at).filter((one) => one === name).length}:${name}`);
  const byKey = rows.map(
    ({ cells }) => new Map(keyed(cells.map((cell) => cell.column)).map((key, at) => [key, cells[at]])),
  );
  const used = new Set(byKey.flatMap((cells) => [...cells.keys()]));
  const keys = [...new Set([...keyed(order).filter((key) => used.has(key)), ...used])];
  const [value, formula] = kind === "added" ? ["new", "new_formula"] : ["old", "old_formula"];
  const cellOf = (cell) =>
    el("td", visible(cell?.[value] ?? ""), cell?.[formula] && el("code", visible(cell[formula])));
  const line = (row, at) =>
    el(
      `tr.${kind}`,
      el("td.place", `${kind === "added" ? "+" : "−"} ${row.number ?? row.old_number ?? ""}`),
      keys.map((key) => cellOf(byKey[at].get(key))),
      !keys.length && el("td", el("span.blank", "blank row")),
    );
  const heads = keys.length ? keys.map((key) => visible(key.replace(/^\d+:/, ""))) : ["Content"];
  return table([kind === "added" ? "New row" : "Removed row", ...heads], rows.map(line));
}

function drawRows(rows, sheet) {
  // A new sheet's first row is its headings, which are drawn as such.
  const isHeading = (row) =>
    sheet.kind === "created" && row.number === 1 && row.cells.every((cell) => cell.new === cell.column);
  const of = (kind) => rows.filter((row) => row.kind === kind && (rows.length === 1 || !isHeading(row)));
  const moved = of("moved").map((row) => `${number(row.old_number)} → ${number(row.number)}`);
  return [
    of("changed").length > 0 && changedCells(of("changed")),
    of("removed").length > 0 && wholeRows(of("removed"), "removed", sheet.old_columns ?? sheet.columns),
    of("added").length > 0 && wholeRows(of("added"), "added", sheet.columns),
    moved.length > 0 && el("p.foot", `Rows that move: ${moved.join(", ")}`),
  ];
}

/** A record from before previews went by cell holds whole rows. */
function rowsOf(sheet) {
  if (sheet.total) return sheet.rows;
  const row = (kind, before, after) => {
    const cell = (column) => {
      const [was, is] = [sheet.old_columns ?? sheet.columns, sheet.columns].map((names) =>
        names.indexOf(column),
      );
      return { column, old: before[was] ?? "", new: after[is] ?? "" };
    };
    const cells = [...new Set([...(sheet.old_columns ?? []), ...sheet.columns])].map(cell);
    return { kind, label: after[0] ?? before[0] ?? "", cells: cells.filter((one) => one.old !== one.new) };
  };
  return [
    ...sheet.changed_rows.map(([before, after]) => row("changed", before, after)),
    ...sheet.removed_rows.map((cells) => row("removed", cells, [])),
    ...sheet.added_rows.map((cells) => row("added", [], cells)),
  ];
}

function sheetPreview(sheet, read) {
  const name = sheet.old_name ? `${sheet.old_name} → ${sheet.name}` : sheet.name;
  const heading = el(
    "p.summary",
    name && el("strong", `Sheet ${visible(name)}`),
    name && sheet.kind !== "changed" && el(`span.tag.${sheet.kind}`, KINDS[sheet.kind]),
    el("span", visible(sheet.summary) || (sheet.reordered ? "The order of the rows changes." : "")),
  );
  if (read && sheet.total) {
    const load = async (offset) => {
      const { rows } = await read({ offset, limit: ROWS, ...(sheet.name ? { sheet: sheet.name } : {}) });
      return { node: drawRows(rows, sheet), shown: rows.length };
    };
    const noun = sheet.kind === "created" ? "Rows" : "Differing rows";
    const pages = paged({ size: ROWS, load, total: () => sheet.total, noun });
    fill(pages.firstChild, drawRows(sheet.rows, sheet));
    pages.go(0);
    return [heading, pages];
  }
  const rows = rowsOf(sheet);
  const more = (sheet.total || sheet.added + sheet.changed + sheet.removed) - rows.length;
  const rest =
    more > 0 &&
    el("p.foot", `${count(more, "more row")} ${more === 1 ? "is" : "are"} not kept in this record.`);
  return [heading, drawRows(rows, sheet), rest];
}

function diffLines(lines) {
  const sort = (line) => ({ "+": "added", "-": "removed", "@": "place" })[line[0]] ?? "same";
  const worded = (line) => line.replace(/^@@ \S+ \+(\d+).*/, (_, start) => `From line ${Math.max(1, start)}`);
  const body = lines[0]?.startsWith("--- ") && lines[1]?.startsWith("+++ ") ? lines.slice(2) : lines;
  return body.map((line) => el(`span.${sort(line)}`, `${visible(worded(line.replace(/\n$/, "")))}\n`));
}

function textPreview(change, read) {
  const box = scrolling("pre.diff", diffLines(change.diff.replace(/\n$/, "").split("\n")));
  if (!change.truncated) return box;
  if (!read) return [box, el("p.foot", "Only part of this change is kept in this record.")];
  let offset = 0;
  const showMore = async () => {
    const page = await read({ lines: "", offset, limit: LINES });
    fill(box, offset ? [...box.children] : [], diffLines(page.lines));
    if ((offset = page.next) !== null) return fill(more, "Show more lines");
    box.focus();
    more.parentNode.remove();
  };
  const more = button("small", showMore, "Show the whole change");
  return [box, el("p.foot", more)];
}

function pictures(change, staged) {
  const shown = (file, caption) => {
    const node = el("figure", change.kind === "changed" && el("figcaption", caption));
    picture(file).then(
      (image) => node.append(image),
      (error) => node.append(error.message),
    );
    return node;
  };
  const before = change.kind !== "created" && shown({ ...staged, route: `${staged.route}?old` }, "Before");
  return el("div.pictures", before, change.kind !== "deleted" && shown(staged, "After"));
}

function preview(change, route) {
  const [path, sheets] = [encodeURIComponent(change.path), sheetsOf(change)];
  const read = route && ((query) => call("GET", `${route}/changes/${path}?${new URLSearchParams(query)}`));
  const staged = route &&
    change.entry === "file" && { path: change.path, route: `${route}/files/${path}`, label: "Not saved yet" };
  const drawn = staged && isImage(change.path) && change.kind !== "renamed";
  const named = { ariaLabel: `Open ${fileName(change.path)} as it would be` };
  return [
    drawn && pictures(change, staged),
    sheets.map((sheet) => sheetPreview(sheet, read)),
    change.diff &&
      !drawn &&
      (!sheets.length || sheets.some((sheet) => sheet.partial)) &&
      textPreview(change, read),
    change.notes.map((note) => el("p.foot", visible(note))),
    staged &&
      !drawn &&
      change.kind !== "deleted" &&
      el(
        "p.foot",
        button("small", () => view(staged), named, "Open the file as it would be"),
      ),
  ];
}

/** With the `route` of an open decision, all of each change can be reached. Warnings never fold away. */
export function previews(changes, route) {
  return changes.map((change, at) => {
    const summary = [label(change), el("span.aside", extent(change))];
    const warnings = [...change.losses, ...change.flags.map((flag) => WARNINGS[flag] ?? flag)];
    return [
      warnings.map((text) => el("p.callout.warn", `${fileName(change.path)}: ${visible(text)}`)),
      lazyFold("change", summary, () => preview(change, route), at < OPEN_PREVIEWS),
    ];
  });
}

export const names = (changes) =>
  scrolling(
    "ul.results",
    changes.map((change) => el("li", label(change))),
  );

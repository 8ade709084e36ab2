// What a completed turn found: its values, its pictures, its verdict and what it rests on.
import { button, el, icon, lazyFold, save, scrolling, table } from "./dom.js";
import { pagedList } from "./pager.js";
import { count, entries, fileName, inWords, isObject, plain, visible } from "./words.js";

const [ROWS, SHORT] = [12, 40];
const VERDICTS = {
  confirmed: ["shield", "Confirmed", "A second, separately written calculation agrees."],
  checked: ["check", "Checked", "Basic checks passed, but not all of it was confirmed."],
  disputed: ["alert", "Disputed", "Do not rely on this answer yet."],
  unchecked: ["info", "Unchecked", "Nothing has checked this answer."],
};
const FILE_FATES = [null, "created", "changed", "renamed", "deleted", "untouched"];
const BY_SKILL = ["play", "Saved tool", "The code that you approved ran, with no model and no second check."];

const decimalsOf = (value) =>
  typeof value === "number" ? (/[.e](.*)/.exec(plain(value))?.[1].length ?? 0) : 0;

/** Amounts line up at the decimal point. Zeros are only ever added: nothing is rounded. */
function cellOf(value, places) {
  if (typeof value !== "number") return el("td", plain(value));
  const text = plain(value);
  if (places !== 2 || text.includes("e")) return el("td.figure", text);
  return el("td.figure", (text.includes(".") ? text : `${text}.`) + "0".repeat(places - decimalsOf(value)));
}
const badge = (status) => el(`span.status.${status}`, icon(VERDICTS[status][0]), VERDICTS[status][1]);
const isTabular = (value) =>
  isObject(value) || (Array.isArray(value) && (value.length > 5 || value.some(isObject)));

/** A mapping or a list, as headings and rows. */
export function asRows(value) {
  const pairs = Array.isArray(value) ? value.map((one) => [null, one]) : entries(value);
  const nested = pairs.length > 0 && pairs.every(([, one]) => isObject(one));
  const records = pairs.map(([, one]) => new Map(nested ? entries(one) : [["Value", one]]));
  const heads = [...new Set(records.flatMap((record) => [...record.keys()]))];
  const lead = (label) => (Array.isArray(value) ? [] : [label]);
  const rows = records.map((record, at) => [...lead(pairs[at][0]), ...heads.map((head) => record.get(head))]);
  return [[...lead("Name"), ...heads], rows];
}

function tabulated(value) {
  const [heads, rows] = asRows(value);
  if (!rows.length) return el("p.foot", "Nothing was found.");
  const places = heads.map((_, at) => rows.reduce((most, row) => Math.max(most, decimalsOf(row[at])), 0));
  const draw = (some) => {
    const node = table(
      heads.map(visible),
      some.map((row) =>
        el(
          "tr",
          row.map((one, at) => cellOf(one, places[at])),
        ),
      ),
    );
    node
      .querySelectorAll("th")
      .forEach((th, at) => th.classList.toggle("figure", typeof rows[0][at] === "number"));
    return node;
  };
  return pagedList(rows, ROWS, draw);
}

/** A run of a saved tool has no verdict, so its values have no status. */
export function values({ values: all, verdict }) {
  const heading = ({ name, status }) => [
    el("span.name", { title: name }, inWords(name)),
    verdict !== "unchecked" && badge(status),
  ];
  const note = (one) => one.note && el("p.foot", visible(one.note));
  const tile = (one) => {
    const text = plain(one.value) || "None";
    return el(
      "div.tile",
      el("header", heading(one)),
      el(text.length > SHORT ? "p.text" : "p.big", { dir: "auto" }, text),
      note(one),
    );
  };
  // A disputed file is a value too, with nothing to show but its differences.
  const shown = all.filter((one) => one.status !== "disputed" || !FILE_FATES.includes(one.value));
  const tiles = shown.filter((one) => !isTabular(one.value)).map(tile);
  const tables = shown
    .filter((one) => isTabular(one.value))
    .map((one) => el("div.value", el("header", heading(one)), tabulated(one.value), note(one)));
  return shown.length > 0 && el("div.values", tiles.length > 0 && el("div.tiles", tiles), tables);
}

export function images(all) {
  const figure = ({ data, media_type: type, name }, at) => {
    const title = name ? fileName(name) : `Chart ${at + 1}`;
    const bytes = () => Uint8Array.from(atob(data), (char) => char.charCodeAt(0));
    const file = name.split("/").pop() || `chart-${at + 1}.${/\/(\w+)/.exec(type)?.[1]}`;
    const download = () => save(new Blob([bytes()]), file);
    return el(
      "figure.chart",
      el("img.picture", { src: `data:${type};base64,${data}`, alt: title }),
      el(
        "figcaption",
        title,
        button("quiet.small", download, { ariaLabel: `Download ${title} as it was then` }, icon("download")),
      ),
    );
  };
  return all.map(figure);
}

export function differences(disputed) {
  const sideOf = (value, other) => {
    if (value === null || value === undefined) return el("span.blank", "nothing");
    if (!isObject(value) || !isObject(other)) return el("mark", plain(value, true));
    const theirs = new Map(entries(other));
    return entries(value).map(([key, one]) => {
      const same = plain(one, true) === plain(theirs.get(key), true);
      return el("div", `${visible(key)}: `, el(same ? "span" : "mark", plain(one, true)));
    });
  };
  const rows = disputed.flatMap(({ name, value, second, differences: listed }) =>
    (listed?.length ? listed : [{ where: "", first: value, second }]).map((one) => ({ name, ...one })),
  );
  const line = ({ name, where, first, second }) =>
    el(
      "tr",
      el("td.wraps", inWords(name), where && el("strong", ` · ${visible(where)}`)),
      el("td.wraps", sideOf(first, second)),
      el("td.wraps", sideOf(second, first)),
    );
  return pagedList(rows, ROWS, (some) =>
    table(["What differs", "First reading", "Second reading"], some.map(line)),
  );
}

export const EXPLAIN = "Explain in plain words how the two readings differ.";
export const meaning = (which) => `I meant the ${which} reading. Go on from that.`;

/** `say` sends a message, if the chat can still go on from this turn. */
export function dispute(result, say) {
  const disputed = result.values.filter((one) => one.status === "disputed");
  const tabled = (check) => disputed.length > 0 && check.name === "second_opinion";
  const failed = result.checks.filter((check) => !check.passed && !tabled(check));
  const choices = say &&
    disputed.length > 0 && [
      button("", () => say(EXPLAIN), "Explain the difference"),
      button("", () => say(meaning("first")), "Use the first"),
      button("", () => say(meaning("second")), "Use the second"),
    ];
  return el(
    "div.dispute",
    el("h2", icon("alert"), disputed.length ? "Two calculations disagree" : "A check did not pass"),
    disputed.length > 0 && [
      el("p", "Your request was worked out twice, with different results. What follows is the first."),
      differences(disputed),
    ],
    failed.map((check) => el("p.text", visible(check.detail || check.name))),
    choices && el("div.actions", choices),
  );
}

function basis({ sources, assumptions, checks, programs }) {
  const part = (title, items) => items.length > 0 && [el("h2.kicker", title), el("ul.plan", items)];
  const source = ({ path, sheet, columns, rows }) => {
    const facts = [
      sheet && `sheet ${sheet}`,
      rows !== null && count(rows, "row"),
      columns.length && `columns: ${columns.join(", ")}`,
    ];
    return el(
      "li",
      icon("table"),
      el("span", fileName(path), el("small", visible(facts.filter(Boolean).join(" · ")))),
    );
  };
  const check = ({ passed, detail, name }) =>
    el(
      passed ? "li.done" : "li.failed",
      icon(passed ? "check" : "close"),
      el("span.text", visible(detail || name)),
    );
  const program = (role, title) => {
    const code = programs
      .filter((one) => one.role === role)
      .map((one) => scrolling("pre", visible(one.code)));
    return code.length > 0 && lazyFold("step", title, () => code);
  };
  return [
    part("Files that were read", sources.map(source)),
    part(
      "What was assumed",
      assumptions.map((text) => el("li", icon("info"), el("span.text", visible(text)))),
    ),
    part("Checks", checks.map(check)),
    program("first", "The code of the calculation"),
    program("second", "The code of the second calculation"),
  ];
}

export function verdict(result, bySkill) {
  const [mark, word, gloss] = bySkill ? BY_SKILL : VERDICTS[result.verdict];
  const uncovered = result.verdict === "checked" && result.checks.find((check) => check.name === "coverage");
  const heading = [icon(mark), el("strong", word), el("span.meaning", visible(uncovered?.detail || gloss))];
  const style = `verdict.${bySkill ? "checked" : result.verdict}`;
  if (!basis(result).some(Boolean)) return el(`div.${style}`, el("p", heading));
  return lazyFold(style, [heading, el("span.more", "What this rests on")], () => basis(result));
}

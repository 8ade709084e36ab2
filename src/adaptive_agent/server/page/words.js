// Names, numbers and times as a reader sees them. Pure.

const spelled = (char) => `\\u${char.codePointAt(0).toString(16).padStart(4, "0")}`;

/** Spells out control and direction characters, with which a name or a command could pass for another. */
export function visible(text) {
  return text.replace(/\r\n/g, "\n").replace(/[^\P{Cc}\n\t]|[\u200b\u202a-\u202e\u2066-\u2069]/gu, spelled);
}

export const fileName = (path) => visible(path.replace(/[\r\n\t]/g, spelled));
export const number = (n) => n.toLocaleString("en");
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** "by_region" as "By region". Any other name, such as a file's, stays. */
export function inWords(name) {
  if (!/^[a-z][a-z\d_-]*$/.test(name)) return visible(name);
  return name[0].toUpperCase() + name.slice(1).replace(/[_-]+/g, " ");
}

export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log10(bytes || 1) / 3));
  return `${Number((bytes / 1000 ** power).toFixed(1))} ${["B", "kB", "MB", "GB"][power]}`;
}

export function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  return whole < 60 ? `${whole} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

export const fullDate = (seconds) =>
  new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function shortDate(seconds) {
  const [date, now] = [new Date(seconds * 1000), new Date()];
  if (date.toDateString() === now.toDateString()) return date.toLocaleTimeString([], { timeStyle: "short" });
  const year = date.getFullYear() === now.getFullYear() ? undefined : "numeric";
  return date.toLocaleDateString([], { day: "numeric", month: "short", year });
}

// JavaScript sorts keys such as "2024" and rounds long whole numbers. Both would change a result.
const GUARD = "\u2060";

export function parse(json) {
  const guarded = json.replace(/([{,]")(\d+":)/g, `$1${GUARD}$2`);
  if (!/\d{16}/.test(json)) return JSON.parse(guarded);
  const exact = (_, value, context) =>
    Math.abs(value) > Number.MAX_SAFE_INTEGER && /^-?\d+$/.test(context?.source) ? context.source : value;
  return JSON.parse(guarded, (key, value, context) =>
    typeof value === "number" ? exact(key, value, context) : value,
  );
}

export const entries = (object) =>
  Object.entries(object).map(([key, value]) => [key.replace(GUARD, ""), value]);
export const asJson = (value) => JSON.stringify(value).replaceAll(`"${GUARD}`, '"');
export const isObject = (value) => value?.constructor === Object;

/** Any JSON value on one line. Unless `exact`, 0.30000000000000004 is 0.3. */
export function plain(value, exact = false) {
  if (value === null || value === undefined) return "";
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (typeof value === "number")
    return String(exact || Number.isInteger(value) ? value : Number(value.toPrecision(14)));
  if (Array.isArray(value)) return value.map((one) => plain(one, exact)).join(", ");
  if (!isObject(value)) return visible(value);
  return entries(value)
    .map(([key, one]) => `${visible(key)}: ${plain(one, exact)}`)
    .join("; ");
}

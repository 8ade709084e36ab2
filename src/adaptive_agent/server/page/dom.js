// Builds elements. Strings only ever become text nodes, so nothing that a model or a file says is markup.
import { icon } from "./icons.js";

export { icon };
export const byId = (id) => document.getElementById(id);
const present = (children) => children.flat(Infinity).filter(Boolean);
const FOCUSABLE = "a, button, input, select, summary";

/** `el("p.note", { title }, ...children)`. Children that are false, null or undefined are left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of present(children)) node.append(child);
  return node;
}

/** The nodes of one drawing, kept for the next, so that what has not changed keeps its folds and its input. */
export class Kept {
  #before = new Map();
  #now = new Map();

  /** `build` runs when `stamp`, which is any JSON, is new for this key. */
  get(key, stamp, build) {
    const [text, known] = [JSON.stringify(stamp), this.#now.get(key) ?? this.#before.get(key)];
    const node = known?.text === text ? known.node : build();
    if (node instanceof Element) node.keptAs = key;
    this.#now.set(key, { text, node });
    return node;
  }

  /** Ends a drawing. */
  into(parent, ...children) {
    place(parent, children);
    [this.#before, this.#now] = [this.#now, new Map()];
    return parent;
  }
}

/** Like `fill`, but what stays is not touched, and the focus is never dropped. */
export function place(parent, ...children) {
  const [nodes, focused] = [present(children), document.activeElement];
  const wanted = new Set(nodes);
  const gone = [...parent.childNodes].filter((node) => !wanted.has(node));
  const holder = gone.find((node) => node.contains(focused));
  const position = holder && [...holder.querySelectorAll(FOCUSABLE)].indexOf(focused);
  for (const node of gone) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) node === next ? (next = next.nextSibling) : parent.insertBefore(node, next);
  if (holder) {
    const heir = holder.keptAs && nodes.find((node) => node.keptAs === holder.keptAs);
    const home = parent.closest(".side, dialog") ?? byId("prompt");
    (heir?.querySelectorAll(FOCUSABLE)[position] ?? home).focus({ preventScroll: true });
  }
  return parent;
}

/** A failure of `action` is shown. The second half of a double click must not hit what the first revealed. */
export function button(style, action, ...children) {
  const node = el(`button.${style}`, ...children);
  node.type = "button";
  return onPress(node, action);
}

export function onPress(node, action) {
  node.onclick = (event) => event.detail > 1 || attempt(action);
  return node;
}

/** Not the Enter that confirms a Korean, Chinese or Japanese syllable, which Safari marks with 229. */
export function onEnter(field, action) {
  field.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    attempt(action);
  };
}

export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    if (error instanceof TypeError) reportError(error);
    if (error.name !== "AbortError") toast(error.message, "bad");
  }
}

export function toast(text, tone = "good") {
  const [shelf, node] = [
    byId("toasts"),
    el(`p.toast.${tone}`, icon(tone === "bad" ? "alert" : "check"), text),
  ];
  shelf.togglePopover(false); // shown anew, it lies above any open dialog
  shelf.togglePopover(true);
  shelf.append(node);
  setTimeout(() => node.remove(), tone === "bad" ? 10000 : 3500);
}

/** A box that scrolls, and that the keyboard can reach. */
export const scrolling = (selector, ...children) => el(selector, { tabIndex: 0 }, ...children);

export const fold = (style, summary, ...body) =>
  el(`details.${style}`, el("summary", summary, icon("chevron")), body);

/** A fold whose body is made when it is first opened. */
export function lazyFold(style, summary, build, open = false) {
  const node = fold(style, summary);
  const finish = () => node.children.length > 1 || node.append(el("div.body", build()));
  node.ontoggle = finish;
  if ((node.open = open)) finish();
  return node;
}

export function table(heads, rows) {
  const head = heads.map((name) => el("th", { scope: "col" }, name));
  return scrolling("div.grid", el("table", el("thead", el("tr", head)), el("tbody", rows)));
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

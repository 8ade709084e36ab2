// Builds elements. Strings only ever become text nodes, so nothing that a model or a file says is markup.

const ICONS = {
  alert: "M12 4 2.5 20h19zM12 10v4.5M12 17.3v.2",
  check: "m5 12.5 4.5 4.5L19 7.5",
  chevron: "m9 6 6 6-6 6",
  clip: "m19 11.5-7 7a4.6 4.6 0 0 1-6.5-6.5l7.5-7.5a3 3 0 0 1 4.3 4.3L10 16a1.4 1.4 0 0 1-2-2l6.5-6.5",
  close: "M6 6l12 12M18 6 6 18",
  dot: "M12 5a7 7 0 1 0 0 14 7 7 0 0 0 0-14z",
  download: "M12 4v11M7.5 10.5 12 15l4.5-4.5M5 19.5h14",
  file: "M6 3.5h8l4 4v13H6zM13.5 3.5V8H18",
  image: "M4 5h16v14H4zM4 16l5-5 4 4 2.5-2.5L20 17M15.5 8.7v.2",
  info: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 11v5.5M12 7.7v.2",
  menu: "M4 7h16M4 12h16M4 17h16",
  plus: "M12 5v14M5 12h14",
  send: "M12 19V5M6 11l6-6 6 6",
  shield: "M12 3 5 6v6c0 4.5 3 7.5 7 9 4-1.5 7-4.5 7-9V6zM9 12l2.2 2.2L15 10",
  spin: "M12 4a8 8 0 1 1-8 8",
  stop: "M7 7h10v10H7z",
  table: "M4 5h16v14H4zM4 10h16M4 14.5h16M10 5v14",
  undo: "M9 6 4.5 10.5 9 15M5 10.5h9.5a4.5 4.5 0 0 1 0 9H12",
  upload: "M12 15V4M7.5 8.5 12 4l4.5 4.5M5 19.5h14",
};

export const byId = (id) => document.getElementById(id);

/** `el("p.note", { title }, ...children)`. Children that are false, null or undefined are left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

export function icon(name) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const path = document.createElementNS(svg.namespaceURI, "path");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", `icon icon-${name}`);
  svg.ariaHidden = "true";
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

/** A failure of `action` is shown. The second half of a double click must not hit what the first revealed. */
export function button(style, action, ...children) {
  const node = el(style ? `button.${style}` : "button", ...children);
  node.type = "button";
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
    if (error.name !== "AbortError") toast(error.message, "bad");
  }
}

export function toast(text, tone = "good") {
  const node = el(`p.toast.${tone}`, icon(tone === "bad" ? "alert" : "check"), text);
  byId("toasts").append(node);
  setTimeout(() => node.remove(), tone === "bad" ? 10000 : 3500);
}

/** A modal dialog. Resolves to the value that it was closed with, which is "" for Escape. */
export function dialog(style, title, build) {
  const node = el(`dialog.${style}`, { ariaLabel: title });
  fill(
    node,
    build((value = "") => node.close(value)),
  );
  document.body.append(node);
  node.showModal();
  return new Promise((resolve) => (node.onclose = () => (node.remove(), resolve(node.returnValue))));
}

export async function confirmed(title, body, action) {
  const build = (close) => [
    el("h2", title),
    body,
    el(
      "footer",
      button("", close, "Cancel"),
      button("primary", () => close("yes"), action),
    ),
  ];
  return (await dialog("ask", title, build)) === "yes";
}

const spelled = (char) => `\\u${char.codePointAt(0).toString(16).padStart(4, "0")}`;

/** Spells out control and direction characters, with which a name or a command could pass for another. */
export function visible(text) {
  return text.replace(/\r\n/g, "\n").replace(/[^\P{Cc}\n\t]|[\u200b\u202a-\u202e\u2066-\u2069]/gu, spelled);
}

export const fileName = (path) => visible(path.replace(/[\r\n\t]/g, spelled));
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log10(bytes || 1) / 3));
  return `${Number((bytes / 1000 ** power).toFixed(1))} ${["B", "kB", "MB", "GB"][power]}`;
}

/** A box that scrolls, and that the keyboard can reach. */
export function scrolling(selector, ...children) {
  return el(selector, { tabIndex: 0 }, ...children);
}

export const cell = (text) => el("td", visible(text));

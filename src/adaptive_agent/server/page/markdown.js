// Turns the server's Markdown tree into elements. Nothing is ever loaded from another site.
import { call } from "./api.js";
import { button, el, fill, scrolling } from "./dom.js";
import { isImage, picture, view } from "./viewer.js";

const TAGS = /^(p|h[1-6]|ul|ol|li|blockquote|pre|code|em|strong|s|br|hr|table|thead|tbody|tr|th|td)$/;

function link({ tag, url = "" }, children) {
  const label = children.length ? children : url;
  if (/^(https?|mailto):/i.test(url))
    return el("a", { href: url, title: url, target: "_blank", rel: "noopener noreferrer" }, label);
  if (/^([a-z][a-z\d+.-]*:|\/\/|#|$)/i.test(url)) return label;
  const path = decodeURIComponent(url);
  const opener = button("link", () => view(path), label);
  if (tag === "img" && isImage(path)) picture(path).then((image) => opener.replaceWith(image), () => {});
  return opener;
}

function build(node) {
  if (typeof node === "string") return node;
  const children = node.children.map(build);
  if (node.tag === "a" || node.tag === "img") return link(node, children);
  if (!TAGS.test(node.tag)) return children;
  const made = el(node.tag, children);
  if (node.start !== undefined) made.start = node.start;
  if (node.align) made.style.textAlign = node.align;
  return node.tag === "table" ? scrolling("div.grid", made) : made;
}

/** Shows `text` as it is at once, and formatted when the server has answered. */
export async function formatted(target, text) {
  target.textContent = text;
  if (!/[*_`#|[<~\n]|^\s*[->]/.test(text)) return;
  try {
    const { nodes } = await call("POST", "markdown", { json: { text } });
    fill(target, nodes.map(build)).classList.add("markdown");
  } catch {
    // The plain text is already there.
  }
}

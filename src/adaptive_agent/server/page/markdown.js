// Turns the server's Markdown tree into elements. Nothing is ever loaded from another site.
import { call, server } from "./api.js";
import { button, el, fill, scrolling } from "./dom.js";
import { view, workspaceFile } from "./viewer.js";

const TAGS = /^(p|h[1-6]|ul|ol|li|blockquote|pre|code|em|strong|s|br|hr|table|thead|tbody|tr|th|td)$/;
const REMEMBERED = 200;
const trees = new Map(); // so that a text that is drawn again does not flash as plain

function link({ url = "" }, children) {
  const label = children.length ? children : url;
  if (/^(https?|mailto):/i.test(url))
    return el("a", { href: url, title: url, target: "_blank", rel: "noopener noreferrer" }, label);
  if (!server.files || /^([a-z][a-z\d+.-]*:|\/\/|#|$)/i.test(url)) return label;
  return button("link", () => view(workspaceFile(decodeURIComponent(url))), label);
}

function build(node) {
  if (typeof node === "string") return node;
  const children = node.children.map(build);
  if (node.tag === "a" || node.tag === "img") return link(node, children);
  if (!TAGS.test(node.tag)) return children;
  const made = node.tag === "pre" ? scrolling("pre", children) : el(node.tag, children);
  if (node.start !== undefined) made.start = node.start;
  if (node.marker) made.style.listStyleType = `"${node.marker} "`;
  if (node.align) made.style.textAlign = node.align;
  return node.tag === "table" ? scrolling("div.grid", made) : made;
}

/** An element whose `show` sets its text. That is plain until the server has parsed it, or if that fails. */
export function prose(first = "") {
  const node = el("div.text", { dir: "auto" });
  let [text, parsing] = ["", false];
  const plain = () => fill(node, text).classList.remove("markdown");
  const rich = (nodes) => fill(node, nodes.map(build)).classList.add("markdown");

  // One request at a time, and fewer as the text grows, since each holds all of it.
  async function format() {
    for (let sent; sent !== text;) {
      const { nodes } = await call("POST", "markdown", { json: { text: (sent = text) } });
      if (text.startsWith(sent)) rich(nodes);
      if (sent === text) {
        trees.set(sent, nodes);
        if (trees.size > REMEMBERED) trees.delete(trees.keys().next().value);
      }
      await new Promise((resolve) => setTimeout(resolve, 120 + sent.length / 50));
    }
  }

  node.show = (next) => {
    if (next === text) return node;
    const grew = next.startsWith(text) && node.classList.contains("markdown");
    text = next;
    if (trees.has(text)) rich(trees.get(text));
    else if (!grew) plain();
    if (!parsing && !trees.has(text) && /[*_`#|[<~\n]|^\s*[->]/.test(text)) {
      parsing = true;
      format()
        .catch(plain)
        .finally(() => (parsing = false));
    }
    return node;
  };
  return node.show(first);
}

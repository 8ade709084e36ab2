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
  if (tag === "img" && isImage(path))
    picture(path).then(
      (image) => opener.replaceWith(image),
      () => {},
    );
  return opener;
}

function build(node) {
  if (typeof node === "string") return node;
  const children = node.children.map(build);
  if (node.tag === "a" || node.tag === "img") return link(node, children);
  if (!TAGS.test(node.tag)) return children;
  const made = el(node.tag, children);
  if (node.start !== undefined) made.start = node.start;
  if (node.marker) made.style.listStyleType = `"${node.marker} "`;
  if (node.align) made.style.textAlign = node.align;
  return node.tag === "table" ? scrolling("div.grid", made) : made;
}

/** Text that may still grow. It is plain until the server has parsed it, and stays so if that fails. */
export class Prose {
  node = el("div.text", { dir: "auto" });
  #text = "";
  #parsing = false;

  constructor(text = "") {
    this.show(text);
  }

  grow(more) {
    this.#text += more;
    if (!this.node.classList.contains("markdown")) this.node.append(more);
    this.#format();
  }

  show(text) {
    if (text === this.#text) return;
    this.#text = text;
    this.#plain();
    this.#format();
  }

  #plain() {
    fill(this.node, this.#text).classList.remove("markdown");
  }

  /** One request at a time, and fewer as the text grows, since each holds all of it. */
  async #format() {
    if (this.#parsing || !/[*_`#|[<~\n]|^\s*[->]/.test(this.#text)) return;
    this.#parsing = true;
    try {
      for (let text; text !== this.#text;) {
        const { nodes } = await call("POST", "markdown", { json: { text: (text = this.#text) } });
        fill(this.node, nodes.map(build)).classList.add("markdown");
        await new Promise((resolve) => setTimeout(resolve, 120 + text.length / 50));
      }
      this.#parsing = false;
    } catch {
      this.#plain();
    }
  }
}

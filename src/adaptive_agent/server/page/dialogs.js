// Modal dialogs.
import { button, byId, el, fill, onEnter } from "./dom.js";

/** Resolves to the value that it was closed with, which is "" for Escape. */
export function dialog(style, title, build) {
  const node = el(`dialog.${style}`, { ariaLabel: title });
  const close = (value = "") => node.close(value);
  document.body.append(fill(node, build(close)));
  node.showModal();
  return new Promise((resolve) => {
    node.onclose = () => {
      node.remove();
      if (document.activeElement === document.body) byId("prompt").focus();
      resolve(node.returnValue);
    };
  });
}

export async function confirmed(title, body, action, style = "primary") {
  const build = (close) => [
    el("h2", title),
    body,
    el(
      "footer",
      button("", close, "Cancel"),
      button(style, () => close("yes"), action),
    ),
  ];
  return (await dialog("ask", title, build)) === "yes";
}

/** A form that stays open, with what was typed, until `submit` succeeds. Resolves to whether it did. */
export async function form(title, body, action, submit) {
  const build = (close) => {
    const fault = el("p.callout.bad", { role: "alert", hidden: true });
    const node = el("form", el("h2", title), body, fault);
    node.append(el("footer", button("", close, "Cancel"), el("button.primary", action)));
    for (const input of node.querySelectorAll("input")) onEnter(input, () => node.requestSubmit());
    node.onsubmit = async (event) => {
      event.preventDefault();
      if (node.ariaBusy) return;
      node.ariaBusy = true;
      try {
        await submit();
        close("yes");
      } catch (error) {
        fill(fault, error.message).hidden = false;
      }
      node.ariaBusy = null;
    };
    return node;
  };
  return (await dialog("ask", title, build)) === "yes";
}

export function askForName(title, value, submit, limits = {}) {
  const input = el("input", { value, required: true, dir: "auto", ...limits });
  input.select();
  return form(title, el("label.field", "Name", input), "Rename", () => submit(input.value.trim()));
}

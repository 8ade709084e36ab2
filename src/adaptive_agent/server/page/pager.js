// A stretch of a long list, with the means to reach any row of it.
import { button, el, fill, icon, onEnter, place } from "./dom.js";
import { number } from "./words.js";

/**
 * `load(offset)` gives `{ node, shown }` for `size` rows from there, and `total()` how many there are.
 * The element's `go(offset)` shows a page, and `relabel()` takes note of a new total.
 */
export function paged({ size, load, total, growing = () => false, noun = "Rows" }) {
  let [offset, shown, latest] = [0, 0, null];
  const [body, label] = [el("div.page"), el("span", { role: "status" })];
  const lastPage = () => Math.max(0, Math.ceil(total() / size) - 1) * size;
  const moves = [
    ["first", "First page", () => 0],
    ["back", "Previous page", () => Math.max(0, offset - size)],
    ["next", "Next page", () => (offset + size < total() ? offset + size : offset)],
    ["last", "Last page", lastPage],
  ].map(([mark, ariaLabel, target]) => {
    const move = button("quiet.small", null, { ariaLabel, title: ariaLabel }, icon(mark));
    return Object.assign(move, { target, onclick: () => target() === offset || go(target()) });
  });
  const jump = el("input", { type: "number", min: 1, placeholder: "Go to", ariaLabel: "Go to row" });
  onEnter(jump, () => {
    const wanted = Math.max(0, Math.floor(Number(jump.value)) - 1);
    return go(growing() ? wanted : Math.min(wanted, Math.max(0, total() - 1)));
  });
  const controls = el("span.moves", jump, moves);

  function relabel() {
    const range = `${noun} ${number(offset + 1)}–${number(offset + shown)} of `;
    fill(
      label,
      shown ? range + (growing() ? "at least " : "") + number(total()) : `No ${noun.toLowerCase()}`,
    );
    controls.hidden = total() <= size && !offset;
    // Not `disabled`, which would drop the focus on reaching an end.
    for (const move of moves) move.ariaDisabled = move.target() === offset;
  }

  async function go(wanted) {
    const mine = (latest = {});
    const page = await (async () => load(wanted))().catch((error) => ({ fault: error.message }));
    if (mine !== latest) return;
    if (page.fault) return fill(label, page.fault);
    [offset, shown] = [wanted, page.shown];
    place(body, page.node);
    relabel();
  }

  return Object.assign(el("div.paged", body, el("div.foot.pager", label, controls)), { go, relabel });
}

/** For rows that are all here already. */
export function pagedList(rows, size, draw) {
  if (rows.length <= size) return draw(rows);
  const load = (offset) => {
    const some = rows.slice(offset, offset + size);
    return { node: draw(some), shown: some.length };
  };
  const node = paged({ size, load, total: () => rows.length });
  node.go(0);
  return node;
}

// The two side panels, which are drawers on a narrow screen, and the tabs of the right one.
import { local } from "./api.js";
import { byId } from "./dom.js";

const OPENERS = { sidebar: "menu", workspace: "shelf" };
const tabs = [...document.querySelectorAll("[role=tab]")];
let drawer = null;

/** While one is open the rest is inert, so the focus cannot wander behind it. */
export function showDrawer(id) {
  const before = drawer;
  document.body.dataset.drawer = (drawer = id) ?? "";
  for (const part of document.querySelectorAll("main, .side")) part.inert = Boolean(id) && part.id !== id;
  for (const [panel, opener] of Object.entries(OPENERS)) byId(opener).ariaExpanded = panel === id;
  if (id) byId(id).focus();
  else if (before) byId(OPENERS[before]).focus();
}

function showTab(chosen) {
  for (const tab of tabs) {
    Object.assign(tab, { ariaSelected: tab === chosen, tabIndex: tab === chosen ? 0 : -1 });
    byId(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
  local.set("tab", chosen.id);
}

export function enablePanels() {
  const shown = tabs.filter((tab) => !tab.hidden);
  for (const [at, tab] of shown.entries()) {
    tab.onclick = () => showTab(tab);
    tab.onkeydown = ({ key }) => {
      const next = { ArrowRight: shown[(at + 1) % shown.length], ArrowLeft: shown.at(at - 1) }[key];
      if (next) (showTab(next), next.focus());
    };
  }
  showTab(shown.find((tab) => tab.id === local.get("tab")) ?? shown[0]);
  for (const [panel, opener] of Object.entries(OPENERS)) byId(opener).onclick = () => showDrawer(panel);
  for (const closer of document.querySelectorAll(".shut, #scrim")) closer.onclick = () => showDrawer(null);
  addEventListener(
    "keydown",
    ({ key }) => key === "Escape" && !document.querySelector("dialog") && showDrawer(null),
  );
  addEventListener("resize", () => drawer && !byId(OPENERS[drawer]).offsetParent && showDrawer(null));
}

// The list of chats, the calls for attention from those that wait, and what can be done to a whole chat.
import { call, chatPath, local } from "./api.js";
import { askForName, confirmed } from "./dialogs.js";
import { Kept, button, byId, el, icon } from "./dom.js";
import { splitPrompt } from "./record.js";
import { shortDate } from "./words.js";

const STATES = {
  waiting: ["dot", "Waiting for you"],
  running: ["spin", "Working"],
  failed: ["alert", "Failed"],
  cancelled: ["stop", "Stopped"],
};
const STEP = 100;
const [rows, calls] = [new Kept(), new Kept()];
let limit = STEP;

export const linkTo = (key) => `#${new URLSearchParams({ chat: key })}`;
export const titleOf = (chat) => splitPrompt(chat.title)[0].trim().split("\n")[0] || chat.key;

function row(chat, current) {
  const [mark, word] = STATES[chat.state] ?? [];
  return el(
    "li",
    el(
      "a",
      { href: linkTo(chat.key), title: titleOf(chat), ariaCurrent: current ? "page" : null },
      el("span.name", { dir: "auto" }, titleOf(chat)),
      el(
        "small",
        word && el(`span.state.${chat.state}`, icon(mark), word),
        el("time", shortDate(chat.updatedAt)),
      ),
    ),
  );
}

/** Resolves to the newest chats, whatever is searched for. `currentKey` is a function, as it may change meanwhile. */
export async function refreshChats(currentKey) {
  const search = byId("search").value.trim();
  const list = async (query) =>
    (await call("GET", `sessions?${new URLSearchParams({ limit, agents: "all", ...query })}`)).sessions;
  const [newest, found] = await Promise.all([list(), search && list({ search })]);
  const shown = found || newest;
  const more = () => ((limit += STEP), dispatchEvent(new Event("refresh")));
  const drawn = (chat) => {
    const current = chat.key === currentKey();
    return rows.get(`chat:${chat.key}`, [chat.title, chat.state, shortDate(chat.updatedAt), current], () =>
      row(chat, current),
    );
  };
  rows.into(
    byId("chats"),
    shown.map(drawn),
    shown.length === limit &&
      rows.get("more", null, () => el("li", button("quiet", more, "Show older chats"))),
    !shown.length && el("li.empty", search ? "No chat has those words." : "Your chats appear here."),
  );
  return { newest, whole: newest.length < limit };
}

export function showBanners(waiting, fault) {
  const banner = (chat) =>
    el(
      "a.banner.warn",
      { href: linkTo(chat.key) },
      icon("dot"),
      el("strong", "Waiting for you"),
      el("span.name", titleOf(chat)),
    );
  calls.into(
    byId("banners"),
    fault && calls.get("fault", fault, () => el("p.banner.bad", icon("alert"), `${fault} Trying again…`)),
    waiting.slice(0, 3).map((chat) => calls.get(`chat:${chat.key}`, chat.title, () => banner(chat))),
  );
}

export function renameChat({ key, summary }) {
  const rename = (title) => call("PATCH", chatPath(key), { json: { title } });
  return askForName("Rename this chat", titleOf(summary), rename, { maxLength: 120 });
}

/** Resolves to whether it is gone. */
export async function deleteChat(chat) {
  const stops = chat.running ? "Its work is stopped. " : "";
  const body = el("p", `${stops}This cannot be undone. The files that it made or changed stay as they are.`);
  if (!(await confirmed("Delete this chat?", body, "Delete", "danger"))) return false;
  await chat.stop();
  await call("DELETE", chatPath(chat.key));
  local.set(`draft:${chat.key}`, null);
  return true;
}

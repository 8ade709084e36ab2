// The history of changes to the files, with undo and redo.
import { call } from "./api.js";
import { label, names } from "./changes.js";
import { confirmed } from "./dialogs.js";
import { Kept, button, byId, el, icon, toast } from "./dom.js";
import { count, fileName, fullDate } from "./words.js";

const [LISTED, NAMED] = [100, 4];
const kept = new Kept();
let known = { undo: [], redo: [], undone_runs: [] };

const pathsOf = (step) => step.changes.flatMap((one) => [one.path, one.old_path]).filter(Boolean);
const meet = (one, other) => one === other || one.startsWith(`${other}/`) || other.startsWith(`${one}/`);

/** Steps are undone and redone in order, except past those that touched other files. */
function commitOf(step) {
  const { id, time, changes } = step;
  const undone = known.redo.includes(step);
  const queue = undone ? known.redo : known.undo;
  const ahead = queue.slice(0, queue.indexOf(step)).flatMap(pathsOf);
  const possible = !pathsOf(step).some((path) => ahead.some((other) => meet(path, other)));
  return { id, time, changes, undone, possible };
}

/** What became of a run's changes, if the history knows. */
export function commitOfRun(runId) {
  const step = [...known.undo, ...known.redo].find((one) => one.run_ids.includes(runId));
  if (step) return commitOf(step);
  return known.undone_runs.includes(runId) ? { undone: true } : null;
}

async function move(route, { id }, done) {
  try {
    const { message } = await call("POST", route, { json: { id, in_order: false } });
    toast(message || done);
  } finally {
    dispatchEvent(new Event("refresh"));
  }
}

export function undoButton(commit) {
  const undo = async () => {
    const body = [
      el(
        "p",
        `Made ${fullDate(commit.time)}. New files are removed, and the others go back to how they were.`,
      ),
      names(commit.changes),
    ];
    if (await confirmed("Undo this change?", body, "Undo"))
      await move("undo", commit, "The change was undone.");
  };
  return commit?.possible && button("small", undo, icon("undo"), "Undo");
}

export function redoButton(commit) {
  const redo = () => move("redo", commit, "The change is back.");
  return commit.possible && button("small", redo, icon("redo"), "Redo");
}

function entry(commit, byAgent) {
  const { changes, undone, time } = commit;
  const who = undone ? "Undone" : byAgent ? "From a chat" : "Saved";
  const rest = changes.length - NAMED;
  return el(
    `li.${undone ? "undone" : ""}`,
    el(
      "header",
      el("span", el("strong", who), el("small", fullDate(time))),
      (undone ? redoButton : undoButton)(commit),
    ),
    changes.slice(0, NAMED).map((change) => el("p.file", { title: fileName(change.path) }, label(change))),
    rest > 0 && el("p.remark", `and ${count(rest, "other")}`),
  );
}

export async function refreshHistory() {
  known = await call("GET", "history");
  const steps = [...known.redo, ...known.undo].sort((one, other) => other.time - one.time).slice(0, LISTED);
  const row = (step) => {
    const commit = commitOf(step);
    return kept.get(`${step.id}`, commit, () => entry(commit, step.run_ids.length > 0));
  };
  const none =
    !steps.length && el("li.empty", "Each change to your files is listed here, and can be undone.");
  kept.into(byId("history"), steps.map(row), none);
}

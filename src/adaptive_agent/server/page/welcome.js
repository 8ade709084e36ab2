// The first minute: what an empty chat offers, and which model is in use.
import { call, server } from "./api.js";
import { addFiles, suggest } from "./composer.js";
import { button, byId, el, fill, fold, icon } from "./dom.js";
import { pickFiles, upload } from "./files.js";
import { fileName } from "./words.js";

const SAMPLES = {
  "sample-sales.csv": [
    "Which region sold the most in sample-sales.csv?",
    "Draw a chart of sales by month from sample-sales.csv",
  ],
  "sample-contacts.csv": ["Remove the duplicate people from sample-contacts.csv"],
};

async function addSamples() {
  for (const name of Object.keys(SAMPLES))
    await upload(new File([await (await fetch(`page/${name}`)).blob()], name));
}

/** All that `welcome` depends on. `paths` is null where the server shows no files. */
export function offersFor(paths) {
  const samples = Object.entries(SAMPLES).flatMap(([path, questions]) =>
    paths?.includes(path) ? questions : [],
  );
  const own = paths?.find((path) => /\.(csv|tsv|xls[xm]?)$/i.test(path) && !Object.hasOwn(SAMPLES, path));
  const general = own && [
    `Summarise ${fileName(own)}`,
    `Look for mistakes and duplicates in ${fileName(own)}`,
  ];
  return { empty: paths?.length === 0, questions: general || samples, lack: server.model?.unavailable };
}

export function welcome({ empty, questions, lack }) {
  const promise = server.model
    ? "Ask in your own words, in any language. Answers are checked, and you see each change before it is made."
    : "Ask in your own words, in any language. You can follow each step as it happens.";
  return el(
    "div.welcome",
    el("img", { src: "page/logo.svg", alt: "", width: 48, height: 48 }),
    el("h2", "What would you like to do?"),
    el("p", promise),
    lack &&
      el(
        "div.callout.warn",
        el("p", "Questions need a model, and none is set up yet. Files and saved tools work without one."),
        fold("step", "How to set one up", el("p.text", lack)),
      ),
    server.files &&
      button(
        "dashed.invite",
        () => pickFiles(addFiles),
        icon("upload"),
        "Drop a spreadsheet here, or choose one",
      ),
    empty && button("link", addSamples, "No file at hand? Try it with sample files"),
    el(
      "div.suggestions",
      questions.map((text) => button("", () => suggest(text), text)),
    ),
    el("p.privacy", whereDataGoes()),
  );
}

function whereDataGoes() {
  const { model, agent, network } = server;
  if (model?.unavailable) return [icon("info"), el("span", "Nothing is sent until a model is set up.")];
  if (!model?.hosts)
    return [
      icon("globe"),
      el(
        "span",
        `Your requests, and what it reads of your files, go wherever ${model ? "this model" : agent} is set up to send them.`,
      ),
    ];
  if (model.hosts.length)
    return [
      icon("globe"),
      el("span", `Your requests, and parts of your files, are sent to ${model.hosts.join(" and ")}.`),
    ];
  const here = /^(localhost|127\.[\d.]+|\[::1\])$/.test(location.hostname)
    ? "this computer"
    : location.hostname;
  if (network)
    return [icon("globe"), el("span", `The model is on ${here}, but its tools may use the internet.`)];
  return [icon("lock"), el("span", `Your data stays on ${here}, where the model is.`)];
}

export function showModel() {
  const name = server.model?.name ?? server.agent;
  const title = server.model?.unavailable ? "No model yet" : name === "auto" ? "Looking for a model…" : name;
  fill(byId("about"), el("strong.name", { title }, title), el("p", whereDataGoes()));
}

/** With no model configured, the server is asked to choose one. */
export async function learnModel() {
  if (server.model?.name !== "auto") return;
  Object.assign(server, await call("GET", "capabilities?choose").catch(() => ({})));
  showModel();
  dispatchEvent(new Event("refresh"));
}

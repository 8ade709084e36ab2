// Shows and downloads workspace files.
import { call, filePath, request } from "./api.js";
import { button, cell, count, dialog, el, fileName, icon, scrolling, visible } from "./dom.js";

const IMAGES = new Map([
  ...["png", "jpeg", "gif", "webp"].map((ending) => [ending, `image/${ending}`]),
  ["jpg", "image/jpeg"],
  ["svg", "image/svg+xml"],
]);
const imageType = (path) => IMAGES.get(path.split(".").pop().toLowerCase());

export const isImage = (path) => Boolean(imageType(path));
export const fileIcon = (path) =>
  icon(isImage(path) ? "image" : /\.(csv|tsv|xlsx?|jsonl)$/i.test(path) ? "table" : "file");

const fetched = async (path) => (await request("GET", filePath(path))).blob();

/** A data URL has no origin, so a script in an SVG gains nothing even if the image is opened on its own. */
export async function picture(path) {
  const reader = new FileReader();
  reader.readAsDataURL(new Blob([await fetched(path)], { type: imageType(path) }));
  await new Promise((resolve) => (reader.onloadend = resolve));
  return el("img.picture", { src: reader.result, alt: fileName(path) });
}

export function downloadButton(path, ...label) {
  const save = async () => {
    const href = URL.createObjectURL(await fetched(path));
    el("a", { href, download: path.split("/").pop() }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  };
  return button("small", save, { ariaLabel: `Download ${fileName(path)}` }, icon("download"), ...label);
}

async function contents(path) {
  if (isImage(path)) return picture(path);
  const shown = await call("GET", `${filePath(path)}?preview`);
  if (shown.kind === "binary")
    return el("p.empty", "This kind of file has no preview. Download it to open it.");
  const more = shown.truncated ? "Only part of the file is shown. Download it to see it all." : "";
  if (shown.kind === "text") return [scrolling("pre.grid", visible(shown.text)), more && el("p.foot", more)];
  const head = el(
    "thead",
    el(
      "tr",
      shown.columns.map((name) => el("th", visible(name))),
    ),
  );
  const body = el(
    "tbody",
    shown.rows.map((row) => el("tr", row.map(cell))),
  );
  return [
    scrolling("div.grid", el("table", head, body)),
    el("p.foot", more || count(shown.rows.length, "row")),
  ];
}

export async function view(path) {
  const shown = await contents(path);
  await dialog("viewer", fileName(path), (close) => [
    el(
      "header",
      fileIcon(path),
      el("h2.name", fileName(path)),
      downloadButton(path, "Download"),
      button("quiet", close, { ariaLabel: "Close", autofocus: true }, icon("close")),
    ),
    shown,
  ]);
}

// The form's list of files. Each is { id, name, size } with its bytes in `blob`, or in the earlier job under the name
// in `kept`. It is `own` if the user attached or changed it, and `written` if its text was typed here.
import { toast } from "./actions.js";
import { asShown, edited, textOf } from "./text.js";

const list = document.getElementById("file-list");
const MIB = 1 << 20;
const EDITABLE_BYTES = 64 << 10;
const OPEN_EDITORS = 3;
export const MAX_BYTES = Number(list.dataset.maxBytes);

const rows = (within = list) => [...within.querySelectorAll(".attached")];
const copyOf = (template) => document.getElementById(template).content.firstElementChild.cloneNode(true);
const bytesOf = (files) => files.reduce((sum, file) => sum + (file.blob?.size ?? file.size), 0);
export const attached = (within) => rows(within).map((row) => row.file);
export const changed = () => list.dispatchEvent(new Event("input", { bubbles: true }));

function sizeText(files) {
  const bytes = bytesOf(files);
  if (bytes < 1024) return `${bytes} B`;
  return bytes < MIB ? `${Math.round(bytes / 1024)} KiB` : `${Math.round(bytes / MIB)} MiB`;
}

function sumUpFolders() {
  for (const folder of list.querySelectorAll(".folder")) {
    const files = attached(folder);
    folder.querySelector(".size").textContent = `${files.length} file${files.length > 1 ? "s" : ""}, ${sizeText(files)}`;
    if (!files.length) folder.remove();
  }
}
list.addEventListener("input", sumUpFolders);

function removeOnClick(button, item) {
  button.onclick = () => {
    item.remove();
    document.getElementById("files").focus();
    changed();
  };
}

function placeFor(fileName) {
  const name = fileName.slice(0, fileName.indexOf("/") + 1);
  if (!name) return list;
  let folder = [...list.children].find((item) => item.folderName === name);
  if (!folder) {
    folder = list.appendChild(Object.assign(copyOf("folder"), { folderName: name }));
    folder.querySelector(".hash").textContent = name;
    folder.querySelector("button").ariaLabel = `Remove ${name}`;
    removeOnClick(folder.querySelector("button"), folder);
  }
  return folder.querySelector("ul");
}

async function contentOf(file) {
  if (file.blob) return file.blob;
  const job = document.getElementById("job").elements.earlier.value;
  const response = await fetch(`/jobs/${job}/files/${encodeURIComponent(file.kept)}`);
  if (!response.ok) throw new Error();
  return response.blob();
}

export function addRow({ text: given, base64, ...file }) {
  const row = Object.assign(copyOf("file"), { file });
  const [name, size, edit, remove, editor] = row.querySelectorAll("input, .size, button, textarea");
  let text;
  file.id ??= Math.random().toString(36).slice(2);
  if (!file.kept) file.blob ??= new Blob([given ?? Uint8Array.from(atob(base64), (c) => c.charCodeAt(0))]);
  const label = () => {
    size.textContent = sizeText([file]);
    editor.ariaLabel = `Text of ${file.name}`;
    edit.ariaLabel = `Edit ${file.name}`;
    remove.ariaLabel = `Remove ${file.name}`;
  };
  const open = async () => {
    const found = await textOf(await contentOf(file));
    edit.hidden = true;
    if (found === null) return false;
    editor.value = asShown((text ??= found));
    editor.hidden = false;
    return true;
  };
  name.value = file.name;
  name.oninput = () => {
    Object.assign(file, { name: name.value.trim(), own: true });
    label();
  };
  editor.oninput = () => {
    text = edited(text, editor.value);
    Object.assign(file, { blob: new Blob([text]), kept: null, own: true, written: true });
    label();
  };
  edit.hidden = bytesOf([file]) > EDITABLE_BYTES;
  edit.onclick = () =>
    open().then(
      (isText) => (isText ? editor.focus() : toast(`${file.name} is not UTF-8 text, so it cannot be edited here.`)),
      () => toast(`${file.name} could not be loaded; try again.`),
    );
  removeOnClick(remove, row);
  label();
  const place = placeFor(file.name);
  place.append(row);
  if (place === list && !edit.hidden && (file.written || list.children.length <= OPEN_EDITORS)) open().catch(() => {});
  return row;
}

// Rows that stay are not touched, since the user may be typing in one.
export function setFiles(files) {
  const [wanted, present] = [new Set(files), new Set(attached())];
  for (const row of rows()) if (!wanted.has(row.file)) row.remove();
  for (const file of files) if (!present.has(file)) addRow(file);
  sumUpFolders();
}

export function excess() {
  const { maxFiles, tooLarge } = list.dataset;
  if (attached().length > maxFiles) return `There are more than ${maxFiles} files; attach them as one .tar.xz or .zip.`;
  if (bytesOf(attached()) <= MAX_BYTES) return null;
  const [largest] = attached().sort((one, other) => bytesOf([other]) - bytesOf([one]));
  return `With ${largest.name} of ${sizeText([largest])}, ${tooLarge}`;
}

// The two ends of a large file are enough to tell what will be built.
const ends = (blob) => (blob.size > 2 * MIB ? new Blob([blob.slice(0, MIB), blob.slice(-MIB)]) : blob);

export function appendFiles(body, { whole }) {
  const files = attached();
  body.set("file_list", JSON.stringify(files.map(({ name, kept }) => ({ name, kept }))));
  for (const { kept, blob } of files) if (!kept) body.append("file", whole ? blob : ends(blob));
  return body;
}

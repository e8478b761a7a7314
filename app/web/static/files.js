// The form's files. Each is { name, size, text } with its bytes in `blob`, or on the server under the name in `kept`.

const list = document.getElementById("file-list");
const MIB = 1 << 20;
const EDITABLE_BYTES = Number(list.dataset.editableBytes);
export const MAX_BYTES = Number(list.dataset.maxBytes);

export const attached = () => [...list.children].map((row) => row.file);
const changed = () => list.dispatchEvent(new Event("input", { bubbles: true }));

function sizeText(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < MIB ? `${Math.round(bytes / 1024)} KiB` : `${Math.round(bytes / MIB)} MiB`;
}

export function addRow(given) {
  const row = document.getElementById("file").content.firstElementChild.cloneNode(true);
  const [name, size, remove, editor] = row.querySelectorAll("input, .size, button, textarea");
  const file = (row.file = { ...given });
  if (!file.kept) file.blob ??= new Blob([file.text ?? Uint8Array.from(atob(file.base64), (c) => c.charCodeAt(0))]);
  const label = () => {
    size.textContent = sizeText(file.blob?.size ?? file.size);
    editor.ariaLabel = `Text of ${file.name}`;
    remove.ariaLabel = `Remove ${file.name}`;
  };
  name.value = file.name;
  name.oninput = () => {
    file.name = name.value.trim();
    label();
  };
  editor.hidden = file.text == null || file.text.length > EDITABLE_BYTES;
  editor.value = editor.hidden ? "" : file.text;
  editor.oninput = () => {
    Object.assign(file, { text: editor.value, blob: new Blob([editor.value]), kept: null });
    label();
  };
  remove.onclick = () => {
    row.remove();
    document.getElementById("files").focus();
    changed();
  };
  label();
  list.append(row);
  return row;
}

export function setFiles(files) {
  list.replaceChildren();
  files.forEach((file) => addRow(file));
}

async function editableText(blob) {
  if (blob.size > EDITABLE_BYTES) return null;
  const text = await blob.text();
  return /[\0\ufffd]/.test(text) ? null : text;
}

// A file that comes again replaces its earlier self.
export async function attach(file, name = file.name) {
  // A copy, since browsers refuse to send a file that has changed on disk since it was chosen.
  const blob = file.size > MAX_BYTES ? file : new Blob([await file.arrayBuffer()]);
  const row = addRow({ name, blob, text: await editableText(blob), own: true });
  [...list.children].find((other) => other !== row && other.file.name === name)?.replaceWith(row);
  changed();
}

export async function attachDropped(entry) {
  if (entry.isFile) return attach(await new Promise((resolve) => entry.file(resolve)), entry.fullPath.slice(1));
  if (entry.name === ".git") return;
  const reader = entry.createReader();
  for (let batch; (batch = await new Promise((resolve) => reader.readEntries(resolve))).length; ) {
    for (const inner of batch) await attachDropped(inner);
  }
}

// The two ends of a large file are enough to tell what will be built.
const ends = (blob) => (blob.size > 2 * MIB ? new Blob([blob.slice(0, MIB), blob.slice(-MIB)]) : blob);

export function appendFiles(body, { whole }) {
  const files = attached();
  body.set("file_list", JSON.stringify(files.map(({ name, kept }) => ({ name, kept }))));
  for (const { kept, blob } of files) if (!kept) body.append("file", whole ? blob : ends(blob));
  return body;
}

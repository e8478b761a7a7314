// Takes in the files and folders that are chosen or dropped.
import { showError, toast } from "./actions.js";
import { MAX_BYTES, addRow, attached, changed, setFiles } from "./files.js";

const byId = (id) => document.getElementById(id);
const form = byId("job");
const readings = new Set();
const LEFTOVERS = [".git", "CMakeCache.txt", "CMakeFiles"];

// Resolves to whether all that was on its way has come.
export async function filesAreRead() {
  while (readings.size) if ((await Promise.all(readings)).includes(false)) return false;
  return true;
}

async function* filesUnder(entry) {
  if (entry.name === ".git") return;
  if (entry.isFile) return yield [entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends))];
  const reader = entry.createReader();
  for (let batch; (batch = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    for (const inner of batch) yield* filesUnder(inner);
  }
}

// Of a folder, neither git's history nor what CMake has built is wanted.
function withoutLeftovers(namedFiles) {
  const names = new Set(namedFiles.map(([name]) => name));
  const isBuildFolder = (path) => names.has(`${path}/CMakeCache.txt`) && !names.has(`${path}/CMakeLists.txt`);
  const isLeftover = (part, depth, parts) =>
    depth > 0 && (LEFTOVERS.includes(part) || isBuildFolder(parts.slice(0, depth + 1).join("/")));
  return namedFiles.filter(([name]) => !name.split("/").some(isLeftover));
}

// All or nothing: part of a folder would pass for the whole.
async function read(namedFiles) {
  const files = [];
  let room = MAX_BYTES;
  for (const [name, file] of withoutLeftovers(await Array.fromAsync(namedFiles))) {
    // A copy, since browsers refuse to send a file that has changed on disk since it was chosen.
    files.push({ name, own: true, blob: (room -= file.size) < 0 ? file : new Blob([await file.arrayBuffer()]) });
  }
  // A file that comes again replaces its earlier self, but not text that was typed here.
  const names = new Set(files.map((file) => file.name));
  const staying = attached().filter((file) => file.written || !names.has(file.name));
  if (staying.length < attached().length) toast("Files of the same name were replaced.");
  setFiles([...staying, ...files]);
  changed();
}

function attach(namedFiles) {
  const reading = read(namedFiles)
    .then(() => true)
    .catch(() => {
      showError(form, "files", "A file could not be read, so none of these was attached; check it, and try again.");
      return false;
    })
    .finally(() => {
      readings.delete(reading);
      byId("reading").hidden = !readings.size;
    });
  readings.add(reading);
  byId("reading").hidden = false;
}

for (const [button, picker] of [["files", "picker"].map(byId), ["choose-folder", "folder-picker"].map(byId)]) {
  button.onclick = () => picker.click();
  picker.onchange = () => {
    attach([...picker.files].map((file) => [file.webkitRelativePath || file.name, file]));
    picker.value = "";
  };
}
byId("write").onclick = () => addRow({ name: "", text: "", own: true, written: true }).querySelector("input").focus();

const carriesFiles = (event) => event.dataTransfer.types.includes("Files");
addEventListener("dragover", (event) => form.classList.toggle("dragging", carriesFiles(event)));
addEventListener("dragleave", () => form.classList.remove("dragging"));
addEventListener("drop", (event) => {
  form.classList.remove("dragging");
  if (!carriesFiles(event)) return;
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  const dropped = items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  async function* namedFiles() {
    for (const [entry, file] of dropped) yield* entry?.isDirectory ? filesUnder(entry) : [[file.name, file]];
  }
  attach(namedFiles());
});

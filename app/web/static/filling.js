// Fills the form from a report, an example or an earlier state. What the user typed or attached is never filled over,
// and what the user took out stays out when the same report is read again.
import { showErrors } from "./actions.js";
import { attached, setFiles } from "./files.js";

const byId = (id) => document.getElementById(id);
const form = byId("job");
const controls = [...form.elements].filter((control) => control.name && control.type !== "hidden");
const values = () => Object.fromEntries(new FormData(form));
const places = (kind) => [...document.querySelectorAll(`[data-${kind}]`)];
const texts = (kind) => Object.fromEntries(places(kind).map((place) => [place.dataset[kind], place.textContent]));
const paragraph = (textContent) => Object.assign(document.createElement("p"), { textContent });
const typed = new Set();
const earlier = [];
let offered = {}; // by the last report or example: its `source`, and the names of its `fields` and `files`

function noteTyping({ name }) {
  if (values()[name]) typed.add(name);
  else typed.delete(name);
}
for (const control of controls) control.addEventListener("input", () => noteTyping(control));
// On a slow network the form shows, and is typed in, before this script has come.
for (const control of controls) {
  const isChanged = /radio|checkbox/.test(control.type) ? control.checked !== control.defaultChecked : control.value;
  if (control.options ? control.selectedIndex > 0 : isChanged) noteTyping(control);
}

export const snapshot = () => ({
  values: values(),
  typed: [...typed],
  offered,
  files: attached(),
  origins: texts("origin"),
  errors: texts("error"),
  notes: [...byId("filled-notes").children].map((note) => note.textContent),
});

function put(control, value = "") {
  if (control.type === "radio") control.checked = value ? control.value === value : control.defaultChecked;
  else if (control.type === "checkbox") control.checked = Boolean(value);
  else if (value || !control.options) control.value = value;
  // A draft keeps its own records under Other settings, which few need to see.
  if (value && !(control.name === "more" && value.includes("[drafted]"))) control.closest("details")?.setAttribute("open", "");
}

function takenOut({ source }) {
  if (!source || source !== offered.source) return [[], []];
  const present = attached().map((file) => file.name);
  return [offered.fields.filter((name) => !values()[name]), offered.files.filter((name) => !present.includes(name))];
}

export function fill(filling) {
  const { values: given, files, origins, notes, errors, source } = filling;
  const [cleared, removed] = takenOut(filling);
  const isSpared = (name) => typed.has(name) || cleared.includes(name);
  const own = attached().filter((file) => file.own);
  const taken = new Set([...removed, ...own.flatMap((file) => [file.id, file.name])]);
  const isTaken = (file) => taken.has(file.id) || taken.has(file.name);
  const isUsers = (name) => (name === "files" ? own.length && !filling.typed : isSpared(name));
  const others = (sentences) => Object.fromEntries(Object.entries(sentences).filter(([name]) => !isUsers(name)));

  for (const control of controls) if (!isSpared(control.name)) put(control, given[control.name]);
  form.elements.filled_more.value = given.filled_more ?? "";
  offered = filling.offered ?? {
    source,
    fields: [...cleared, ...controls.map(({ name }) => name).filter((name) => given[name])],
    files: [...removed, ...files.map((file) => file.name)],
  };
  setFiles([...own, ...files.filter((file) => !isTaken(file))]);
  for (const place of places("origin")) place.textContent = others(origins)[place.dataset.origin] ?? "";
  showErrors(form, others(errors));
  byId("filled-notes").replaceChildren(...notes.map(paragraph));
  for (const name of filling.typed ?? []) typed.add(name);
  // A snapshot is the user's own, so only a report or an example has something else to offer.
  const differing = [...new Set([...typed, ...cleared])].filter((name) => given[name] && given[name] !== values()[name]);
  offer(filling, ...(filling.typed ? [[], []] : [differing, files.filter(isTaken).map((file) => file.name)]));
  byId("undo").hidden = !earlier.length;
  byId("filled").hidden = !notes.length;
  form.dispatchEvent(new Event("filled"));
}

function offer(filling, names, fileNames) {
  const labelOf = (name) => byId(name)?.labels[0].textContent ?? form.elements[name][0].closest("[role]").ariaLabel;
  byId("spared").hidden = !names.length && !fileNames.length;
  byId("spared-names").textContent = [...names.map(labelOf), ...fileNames].join(", ");
  byId("replace").onclick = () => {
    earlier.push(snapshot());
    for (const name of names) typed.delete(name);
    setFiles(attached().filter((file) => !fileNames.includes(file.name)));
    offered = {};
    fill(filling);
  };
}

export function fillUndoably(filling) {
  earlier.push(snapshot());
  fill(filling);
}

byId("undo").onclick = () => fill(earlier.pop());

// The form never leaves the page until a job has started, so an error loses nothing.
import { ask, reveal, send, showError, showErrors, toast } from "./actions.js";
import { filesAreRead } from "./attaching.js";
import { appendFiles, excess } from "./files.js";
import { fill, fillUndoably, snapshot } from "./filling.js";
import { keep, recall } from "./keeping.js";

const byId = (id) => document.getElementById(id);
const [form, report] = ["job", "report"].map(byId);
const { user } = form.dataset;
let unsent = false;
let startedAt, planTimer, planning, filling;

const contents = (options) => appendFiles(new FormData(form), options);
const save = () => recalled.then(() => keep({ ...snapshot(), report: report.value, user, startedAt, unsent }));

// An empty field shows what the files make of it.
function showImplied(implied) {
  for (const control of document.querySelectorAll(".field [placeholder]")) {
    control.dataset.usual ??= control.placeholder;
    control.placeholder = implied[control.name] ?? (implied.command && control.name === "run" ? "" : control.dataset.usual);
    control.classList.toggle("implied", control.name in implied);
  }
}

function showPlan() {
  for (const end of ["good", "bad"]) byId(end).setAttribute("list", `refs-${form.elements.project.value}`);
  clearTimeout(planTimer);
  planning?.abort();
  planTimer = setTimeout(async () => {
    planning = new AbortController();
    const { html, implied } = await ask("/form/plan", contents({ whole: false }), planning.signal);
    if (!html) return;
    byId("plan").innerHTML = html;
    showImplied(implied);
  }, 350);
}

async function start() {
  await recalled;
  if (!(await filesAreRead())) return byId("files").focus();
  const tooMuch = excess();
  if (tooMuch) return showErrors(form, { files: tooMuch }, { focus: true });
  const answer = await send(form, contents({ whole: true }), byId("start"));
  if (!answer) return;
  [unsent, startedAt] = [false, answer.location];
  await save();
  location.assign(startedAt);
}

// Of reports and examples, the one that was asked for last counts.
async function fillFrom(address, body) {
  filling?.abort();
  const { signal } = (filling = new AbortController());
  byId("read").ariaBusy = Boolean(body);
  showError(form, "report", "");
  const [answer] = await Promise.all([ask(address, body, signal), recalled]);
  if (signal.aborted) return;
  byId("read").ariaBusy = false;
  if (answer.ok) return fillUndoably({ ...answer, source: body?.get("report") ?? address });
  for (const [name, message] of Object.entries(answer.errors)) {
    if (body) showError(form, name || "report", message);
    else toast(message);
  }
}

function readReport() {
  const body = new FormData();
  const { values, typed } = snapshot();
  body.set("report", report.value);
  body.set("title", typed.includes("title") ? values.title : "");
  fillFrom("/form/draft", body);
}

// After Back, the form says what became of its job.
async function showStarted() {
  if (!startedAt) return;
  byId("started").hidden = false;
  byId("started").querySelector("a").href = startedAt;
  const { ok, errors } = await ask(startedAt.replace("/jobs/", "/form/mistakes/"));
  if (ok && !unsent) showErrors(form, errors, { focus: true });
}

// Signing in takes the place of a form's entry in the history, or happens in another tab.
function isLeftBehind(state) {
  const earlier = form.elements.earlier.value;
  return state.unsent && state.user === user && (!earlier || earlier === state.values.earlier);
}

async function resume() {
  const [given, kept] = [JSON.parse(form.dataset.start), await recall(isLeftBehind)];
  const isTypedIn = snapshot().typed.length > 0 || report.value !== "";
  unsent ||= isTypedIn || Boolean(kept?.unsent);
  if (kept) {
    for (const name of ["key", "earlier"]) form.elements[name].value = kept.values[name];
    report.value ||= kept.report;
    startedAt = kept.startedAt;
  }
  fill(kept ?? given);
  if (!isTypedIn) reveal(byId(location.hash.slice(1)) ?? form.querySelector("[aria-invalid]"));
  showStarted();
}

byId("main").addEventListener("input", ({ target }) => {
  unsent = true;
  const field = target.closest(".field");
  for (const stale of field?.querySelectorAll(".error, .origin") ?? []) stale.replaceChildren();
  field?.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
  showError(form, "", "");
  if (target !== report) showPlan();
  save();
});
form.addEventListener("filled", showPlan);
form.addEventListener("filled", save);

byId("start").onclick = start;
byId("read").onclick = readReport;
for (const field of [report, byId("title")]) {
  field.addEventListener("paste", () => setTimeout(() => report.value.trim() && readReport()));
}
for (const button of document.querySelectorAll("[data-example]")) {
  button.onclick = () => fillFrom(`/form/examples/${button.dataset.example}`);
}

addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  (event.target === report ? readReport : start)();
});
addEventListener("beforeunload", (event) => unsent && event.preventDefault());
addEventListener("pageshow", (event) => event.persisted && showStarted());

const recalled = resume();

// A step's log is fetched when it is opened, and grows as the job changes.
import { reveal } from "./actions.js";
import "./live.js";

async function extend(log) {
  if (log.closest("details:not([open])")) return;
  const response = await fetch(`${log.dataset.log}?after=${log.dataset.after ?? 0}`);
  if (!response.ok) return;
  const text = await response.text();
  const following = log.scrollHeight - log.scrollTop - log.clientHeight < 24;
  log.dataset.after = response.headers.get("X-Log-Offset");
  if (text) log.append(text.replace(/\r\n?/g, "\n"));
  if (following) log.scrollTop = log.scrollHeight;
}

function extendLogs(within = document) {
  for (const log of within.querySelectorAll("[data-log]")) {
    // One after another, or a piece would arrive twice. What fails is asked for again at the next change.
    log.turn = Promise.resolve(log.turn).then(() => extend(log).catch(() => {}));
  }
}

const targetOf = (address) => document.getElementById(address?.slice(1));

function openTarget(address) {
  targetOf(address)?.closest(".step, .release")?.setAttribute("open", "");
}

const main = document.querySelector("main");
main.addEventListener("refreshed", () => extendLogs());
main.addEventListener("toggle", (event) => extendLogs(event.target), true);
main.addEventListener("click", (event) => openTarget(event.target.closest("a")?.hash));
// Advice leads to a field in a menu. This listens last, since a click outside a menu closes it.
addEventListener("click", (event) => {
  const control = targetOf(event.target.closest("a[href^='#']")?.hash);
  if (!control?.closest(".menu")) return;
  event.preventDefault();
  reveal(control);
});

// What is typed in the menu outlasts Back and a reload.
const typedKey = (field) => `${location.pathname}#${field.name}`;
main.addEventListener("input", ({ target }) => sessionStorage.setItem(typedKey(target), target.value));
for (const field of main.querySelectorAll(".field input")) field.value ||= sessionStorage.getItem(typedKey(field)) ?? "";

openTarget(location.hash);
extendLogs();

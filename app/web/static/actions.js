// What every page can do: send a form without leaving it, show errors at their fields, and copy text.

let toastTimer;

export function toast(message, seconds = 8) {
  const box = document.getElementById("toast");
  box.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.replaceChildren(), seconds * 1000);
}

// Resolves to the server's JSON, in which `errors` maps field names ("" for none) to sentences. `ok` is set on success.
export async function post(address, body) {
  try {
    // The server refuses a post without this header, which another site's page cannot send.
    const response = await fetch(address, { method: "POST", body, headers: { "X-Culprit-Page": "1" } });
    const answer = await response.json().catch(() => ({}));
    if (response.ok || answer.errors) return { ...answer, ok: response.ok };
    return { errors: { "": answer.error?.message ?? `The server answered ${response.status}; try again.` } };
  } catch {
    return { errors: { "": "The server cannot be reached; nothing here is lost, so try again." } };
  }
}

export function showErrors(form, errors) {
  const places = [...document.querySelectorAll("[data-error]")].filter(
    (place) => form.contains(place) || place.dataset.for === form.id,
  );
  const placeOf = (name) => places.find((place) => place.dataset.error === name);
  for (const place of places) place.replaceChildren();
  for (const control of form.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
  for (const [name, message] of Object.entries(errors)) {
    const place = placeOf(name) ?? placeOf("");
    if (place) place.textContent = message;
    else toast(message);
    place?.closest("details")?.setAttribute("open", "");
    form.elements[name]?.setAttribute?.("aria-invalid", "true");
  }
  form.querySelector("[aria-invalid]")?.focus();
}

// Resolves to the answer, or to nothing if it was refused or the form is already on its way.
export async function send(form, body, button) {
  if (form.sending) return;
  form.sending = true;
  button?.setAttribute("aria-busy", "true");
  const answer = await post(form.action, body);
  form.sending = false;
  button?.removeAttribute("aria-busy");
  showErrors(form, answer.errors ?? {});
  return answer.ok ? answer : undefined;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post" || "own" in form.dataset) return;
  event.preventDefault();
  const answer = await send(form, new FormData(form, event.submitter), event.submitter);
  if (answer) location.assign(answer.location);
});

// A link copies what it leads to, and a button the element that it names.
async function copy(control) {
  const source = document.getElementById(control.dataset.copy);
  try {
    const response = source ? null : await fetch(control.href);
    if (response && !response.ok) throw new Error();
    await navigator.clipboard.writeText(source?.textContent ?? (await response.text()));
    toast("Copied.", 2);
  } catch {
    // Plain HTTP has no clipboard, so show the text for copying by hand.
    if (source) getSelection().selectAllChildren(source);
    else location.assign(control.href);
  }
}

document.addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(event.target);
  const control = event.target.closest("[data-copy]");
  if (!control) return;
  event.preventDefault();
  copy(control);
});

document.addEventListener("keydown", (event) => {
  const menu = document.querySelector(".menu[open]");
  if (event.key !== "Escape" || !menu) return;
  menu.open = false;
  menu.querySelector("summary").focus();
});

document.querySelector("#filters")?.addEventListener("change", ({ target }) => {
  if (target.matches("select")) target.form.requestSubmit();
});

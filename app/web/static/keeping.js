// Keeps a form in the browser, under its entry in the tab's history, so that Back and a reload find it again.
// Where the browser allows no storage, nothing is kept, and only the warning on leaving is left.

const KEPT_MS = 7 * 86_400_000;
const id = history.state?.form ?? [Date.now(), Math.random()];
const stored = new Map(); // each file's blob, which is written only when it changes

const claimEntry = () => history.replaceState({ form: id }, "");
claimEntry();
addEventListener("hashchange", claimEntry);

const result = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = reject;
  });

const database = (async () => {
  const opening = indexedDB.open("culprit");
  opening.onupgradeneeded = () => opening.result.createObjectStore("forms");
  return result(opening);
})();
const forms = async () => (await database).transaction("forms", "readwrite").objectStore("forms");

// The newest form that suits. It is handed on only once.
async function takeOver(store, suits) {
  for (const key of (await result(store.getAllKeys())).filter((key) => key.length === id.length).reverse()) {
    const state = await result(store.get(key));
    if (!suits(state)) continue;
    store.put({ ...state, unsent: false }, key);
    return [state, key];
  }
}

// This entry's form. After signing in, failing that, one that `isLeftBehind`.
export async function recall(isLeftBehind) {
  try {
    const store = await forms();
    store.delete(IDBKeyRange.upperBound([Date.now() - KEPT_MS]));
    const own = await result(store.get(id));
    const hasSignedIn = document.referrer.startsWith(`${location.origin}/sign-in`);
    if (!own && !hasSignedIn) return null;
    const [state, key] = own ? [own, id] : await takeOver(store, isLeftBehind);
    const blobs = await Promise.all(state.files.map((file) => result(store.get([...key, file.id]))));
    // Copies, which outlast the stored ones.
    for (const [n, file] of state.files.entries()) {
      if (!file.kept) file.blob = new Blob([await blobs[n].arrayBuffer()]);
      if (own && file.blob) stored.set(file.id, file.blob);
    }
    return state;
  } catch {
    return null;
  }
}

export async function keep(state) {
  try {
    const store = await forms();
    const blobs = new Map(state.files.filter((file) => file.blob).map((file) => [file.id, file.blob]));
    for (const file of stored.keys()) if (!blobs.has(file)) store.delete([...id, file]);
    for (const [file, blob] of blobs) if (stored.get(file) !== blob) store.put(blob, [...id, file]);
    store.put({ ...state, files: state.files.map(({ blob, ...file }) => file) }, id);
    stored.clear();
    for (const [file, blob] of blobs) stored.set(file, blob);
    store.transaction.commit();
    await result(store.transaction);
  } catch {
    stored.clear();
  }
}

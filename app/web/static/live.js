// Keeps a page current by fetching it again and changing only what differs, so focus, selection and open parts stay.
import { toast } from "./actions.js";

const main = document.querySelector("main");
const LEAST_PAUSE_MS = 600;
let changes, timer, busy, wanted;

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  // Children pair up by id, or else in order among those of their kind.
  const key = (node) => node.id || node.nodeName;
  const spare = Map.groupBy(old.childNodes, key);
  const pairs = [...fresh.childNodes].map((child) => [spare.get(key(child))?.shift(), child]);
  for (const unused of [...spare.values()].flat()) unused.remove();
  let next = old.firstChild;
  for (const [kept, child] of pairs) {
    if (kept) morph(kept, child);
    if (kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
  }
}

async function refresh() {
  wanted = true;
  if (busy) return;
  busy = true;
  while (wanted) {
    wanted = false;
    try {
      const response = await fetch(location.href);
      if (response.redirected) return location.assign(response.url);
      if (!response.ok) throw new Error();
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      document.title = fresh.title;
      morph(main, fresh.querySelector("main"));
      main.dispatchEvent(new Event("refreshed"));
    } catch {
      toast("This page could not be updated. It will try again.", Number(main.dataset.refresh));
    }
    await new Promise((resolve) => setTimeout(resolve, LEAST_PAUSE_MS));
  }
  busy = false;
  listen();
}

// Browsers allow six connections to a server, so a hidden tab gives up its stream and only keeps its title current.
function listen() {
  const { refresh: seconds, changes: stream } = main.dataset;
  clearTimeout(timer);
  if (seconds && (stream || !document.hidden)) timer = setTimeout(refresh, seconds * 1000);
  if (!stream || document.hidden) changes?.close();
  else if (!changes || changes.readyState === EventSource.CLOSED) {
    changes = new EventSource(stream);
    changes.onmessage = refresh;
  }
}

document.addEventListener("visibilitychange", () => (document.hidden || !main.dataset.refresh ? listen() : refresh()));
listen();

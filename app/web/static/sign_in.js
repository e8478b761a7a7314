// A sign-in link carries its token after the #, which browsers send to no server or proxy.
import "./actions.js";

function useLink() {
  if (!location.hash) return;
  const form = document.getElementById("sign-in");
  form.elements.token.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  form.requestSubmit();
}

addEventListener("hashchange", useLink);
useLink();

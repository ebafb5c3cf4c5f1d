// Chooses the view from the address, and asks for the token when there is none.

import { events, token } from "./api.js";
import { fill, h } from "./dom.js";
import { showModel } from "./model.js";
import { showModels } from "./models.js";
import { field } from "./widgets.js";

const CONNECTION = { live: "Live", daemon: "Waiting for the daemon", console: "Waiting for the console" };

const view = document.getElementById("view");
const connection = document.getElementById("connection");
let leaving = new AbortController();

function route(complaint) {
  const place = new URLSearchParams(location.hash.slice(1));
  if (place.has("token")) {
    // Out of the address bar, so that it is not bookmarked or passed on with a link.
    token.set(place.get("token"));
    place.delete("token");
    history.replaceState(null, "", `#${place}`);
  }
  leaving.abort();
  leaving = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const root = h("div.stack");
  fill(view, root);
  const model = place.get("model");
  document.title = model ? `${model} · onlearn` : "onlearn";
  if (!token.get()) showLock(root, complaint);
  else if (model) showModel(root, model, place.get("tab"), leaving.signal);
  else showModels(root, leaving.signal);
}

function showLock(root, complaint) {
  fill(connection);
  const input = h("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "current-password" });
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(input.value.trim());
    route();
  };
  fill(root, h("form.panel.lock", { onsubmit },
    h("h1", "Open the console"),
    h("p.quiet", "The token is the one in ONLEARN_CONSOLE_TOKEN, or the one that the console printed when it started."),
    h("input", { hidden: true, value: "onlearn", autocomplete: "username" }),
    field("Token", input),
    h("p.failure", { role: "alert" }, complaint),
    h("button.primary", "Open"),
  ));
  input.focus();
}

events.addEventListener("connection", ({ detail }) => {
  if (!token.get() || connection.textContent === CONNECTION[detail]) return;
  connection.dataset.state = detail;
  fill(connection, CONNECTION[detail]);
});
events.addEventListener("locked", () => {
  if (!token.get()) return;
  token.clear();
  route("The console does not know that token.");
});
addEventListener("hashchange", () => route());
route();

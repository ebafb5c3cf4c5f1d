// Chooses the view from the address, and asks for the token when there is none.

import { events, token } from "./api.js";
import { fill, h } from "./dom.js";
import { showModel } from "./model.js";
import { showModels } from "./models.js";
import { place, remember } from "./place.js";
import { ignoreSecondClicks } from "./pointer.js";
import { field } from "./widgets.js";

const CONNECTION = { live: "Live", daemon: "Waiting for the daemon", console: "Waiting for the console" };

const view = document.getElementById("view");
const connection = document.getElementById("connection");
let leaving = new AbortController();
let shownModel;

function route(complaint) {
  const { model, tab, token: given } = place();
  if (given != null) {
    // Out of the address bar, so that it is not bookmarked or passed on with a link.
    token.set(given);
    remember({ token: null });
  }
  leaving.abort();
  leaving = new AbortController();
  // Its Undo would be taken for this model's.
  if (model !== shownModel) fill(document.getElementById("toast"));
  shownModel = model;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const root = h("div.stack");
  fill(view, root);
  document.title = model ? `${model} · onlearn` : "onlearn";
  if (!token.get()) showLock(root, complaint);
  else if (model) showModel(root, model, tab, leaving.signal);
  else showModels(root, leaving.signal);
}

function showLock(root, complaint) {
  fill(connection);
  const input = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(input.value);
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
ignoreSecondClicks();
route();

// Lists from which to choose an extractor or a learner.

import { h } from "./dom.js";

// `unchosen` is the text of a first entry that leaves the choice to the daemon.
export const pluginList = (plugins, unchosen) =>
  h("select",
    unchosen && h("option", { value: "" }, unchosen),
    plugins.map(({ name, summary }) => h("option", { value: name, title: summary }, name)),
  );

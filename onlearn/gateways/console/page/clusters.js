// A model's clusters with their typical members, and naming one.

import { call, sender, toModel } from "./api.js";
import { fill, h } from "./dom.js";
import { counted, percent } from "./format.js";
import { address } from "./place.js";
import { sampleView } from "./samples.js";
import { ask, button, empty, field, meter, mistake, nameInput, toast } from "./widgets.js";

const [SHOWN, TAUGHT] = [3, 10];

// Read once and then on request, since `inspect` holds up the model's lessons.
export function clusterList(model) {
  const cards = h("div.cards.queue");
  const classifier = nameInput({ required: true, value: `${model.name}-named` });

  async function read() {
    const { about } = model;
    const clusters = (await call("inspect", toModel(about))).data?.clusters ?? [];
    fill(cards, clusters.length ? clusters.map((cluster) => card(about, cluster)) : empty("No clusters yet", "They form as the model observes samples."));
  }

  const card = (about, { cluster, share, typical }) =>
    h("article.card",
      h("h2", `Cluster ${cluster}`), h("small", `${percent(share)} of the samples`), meter(share),
      typical.filter(({ x }) => x != null).slice(0, SHOWN).map(({ x }) => sampleView(about, x)),
      h("footer", h("span", "Its most typical members"), button("Name it", () => name(about, cluster, classifier), "plain")),
    );

  return { view: [h("div.heading", h("h2", "Clusters"), button("Refresh", read, "small")), cards], read };
}

async function name(about, cluster, classifier) {
  const [label, send] = [nameInput({ required: true }), sender()];
  async function work() {
    const [word, to] = [label.value.trim(), classifier.value.trim()];
    if (!word || !to) throw mistake("type a label and a classifier's name");
    const { copies, kept } = await send("name_cluster", { ...toModel(about), cluster, label: word, to, members: TAUGHT });
    toast(
      ["Taught ", copies ? counted(copies.length, "member") : "its members", " as ", h("bdi", word), ".", kept?.length > 0 && ` ${counted(kept.length, "other")} had another label, and kept it.`],
      button("Open the classifier", () => (location.hash = address(to)), "small"),
    );
  }
  await ask({
    title: `Name cluster ${cluster}`,
    body: [
      h("p", `Up to ${TAUGHT} of its most typical members are taught to a classifier with this label. The classifier is made if there is none.`),
      field("Label", label), field("Classifier", classifier),
    ],
    action: "Teach",
    work,
  });
}

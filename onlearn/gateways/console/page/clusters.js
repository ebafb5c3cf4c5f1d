// A model's clusters with their typical members, and naming one.

import { call, classifierName, describe, sender, toModel } from "./api.js";
import { fill, h } from "./dom.js";
import { counted, percent, text } from "./format.js";
import { intended } from "./labelling.js";
import { address } from "./place.js";
import { sampleView } from "./samples.js";
import { readLabel } from "./typed.js";
import { ask, button, empty, field, meter, mistake, nameInput, toast } from "./widgets.js";

const ON_A_CARD = 3;

// Read once and then on request, since `inspect` holds up the model's lessons.
export function clusterList(model) {
  const cards = h("div.cards.queue");
  const classifier = nameInput({ required: true });

  async function read() {
    const { about } = model;
    classifier.value ||= await classifierName(model.name);
    const clusters = (await call("inspect", toModel(about))).data?.clusters ?? [];
    fill(cards, clusters.length ? clusters.map((cluster) => card(about, cluster)) : empty("No clusters yet", "They form as the model observes samples."));
  }

  function card(about, { cluster, share, typical }) {
    const members = typical.filter(({ x }) => x != null);
    return h("article.card",
      h("h2", `Cluster ${cluster}`), h("small", `${percent(share)} of the samples`), meter(share),
      members.slice(0, ON_A_CARD).map(({ x }) => sampleView(about, x)),
      h("footer", members.length
        ? [h("span", "Its most typical members"), button("Name it", () => name(about, cluster, members, classifier, read), "plain")]
        : h("span", "Its typical members have left the history"),
      ),
    );
  }

  return { view: [h("div.heading", h("h2", "Clusters"), button("Refresh", read, "small")), cards], read };
}

// The label as the classifier has it, if there is one yet. Null if the person thinks better of it.
async function labelFor(classifier, typed) {
  try {
    const about = await describe(classifier);
    return about.task === "classify" ? await intended(about, readLabel(about, typed)) : typed;
  } catch (error) {
    if (error.code === "unknown_model") return typed;
    throw error;
  }
}

// `onchanged` is called if the members are no longer as they were shown.
async function name(about, cluster, members, classifier, onchanged) {
  const [label, send] = [nameInput({ required: true }), sender()];
  const ticks = members.map(() => h("input", { type: "checkbox", checked: true }));
  async function work() {
    const [typed, to] = [label.value.trim(), classifier.value.trim()];
    if (!typed || !to) throw mistake("type a label and a classifier's name");
    const seqs = members.filter((_, index) => ticks[index].checked).map(({ seq }) => seq);
    if (!seqs.length) throw mistake("tick at least one member");
    const y = await labelFor(to, typed);
    if (y == null) throw mistake("nothing was taught");
    let reply;
    try {
      reply = await send("name_cluster", { ...toModel(about), cluster, label: y, to, seqs });
    } catch (error) {
      if (error.changed !== "lessons") throw error;
      await onchanged();
      throw mistake("some of these have left the cluster meanwhile, so nothing was taught. Cancel to see the clusters as they are now");
    }
    const { copies, kept } = reply;
    toast(
      ["Taught ", copies ? counted(copies.length, "member") : "its members", " as ", h("bdi", text(y)), ".", kept?.length > 0 && ` ${counted(kept.length, "other")} had another label, and kept it.`],
      button("Open the classifier", () => (location.hash = address(to)), "small"),
    );
  }
  await ask({
    title: `Name cluster ${cluster}`,
    body: [
      field("Label", label), field("Classifier", classifier),
      h("p", "The ticked members are taught to the classifier with this label. It is made if there is none."),
      h("div.members", members.map(({ x }, index) => h("label.check", ticks[index], sampleView(about, x)))),
    ],
    action: "Teach",
    work,
  });
}

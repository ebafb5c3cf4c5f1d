// The `why` of a prediction: features with their contributions, or the nearest examples.

import { h } from "./dom.js";
import { figure, text } from "./format.js";
import { sampleView } from "./samples.js";
import { meter } from "./widgets.js";

const isExample = ([reason]) => reason?.constructor === Object;

export function reasons(about, why) {
  if (!why.length) return h("p.quiet", "The model has no reasons to give for this one.");
  const features = why.filter((reason) => !isExample(reason));
  const largest = Math.max(...features.map(([, contribution]) => Math.abs(contribution))) || 1;
  return [
    h("div.reasons", features.map(([feature, contribution]) => [
      h("bdi", { title: text(feature) }, text(feature)),
      meter(Math.abs(contribution) / largest, contribution < 0 ? "against" : ""),
      h("small", contribution > 0 ? "+" : "", figure(contribution)),
    ])),
    h("div.examples", why.filter(isExample).map(([example]) =>
      h("figure",
        example.x != null && sampleView(about, example.x),
        h("figcaption",
          example.label != null && h("bdi", text(example.label)),
          example.seq != null && h("small", ` seq ${example.seq}`),
        ),
      ),
    )),
  ];
}

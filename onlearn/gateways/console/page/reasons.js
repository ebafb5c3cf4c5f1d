// The `why` of a prediction: features with their contributions, or the nearest examples.

import { h } from "./dom.js";
import { figure, text } from "./format.js";
import { sampleView } from "./samples.js";
import { meter } from "./widgets.js";

const ROUNDING_ERROR = 1e-9;

const isExample = ([reason]) => reason?.constructor === Object;

export function reasons(about, why) {
  const features = why.filter((reason) => !isExample(reason) && Math.abs(reason[1]) > ROUNDING_ERROR);
  if (!features.length && !why.some(isExample)) return h("p.quiet", "The model has no reasons to give for this one.");
  const largest = Math.max(...features.map(([, contribution]) => Math.abs(contribution)));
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

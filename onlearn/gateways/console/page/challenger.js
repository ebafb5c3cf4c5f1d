// A champion beside each model that follows it, and the swap that promotes one.

import { call, describe, freeName, sender, toModel } from "./api.js";
import { chart, chartTitle } from "./chart.js";
import { Curve } from "./curve.js";
import { fill, h, patch } from "./dom.js";
import { count, counted, size } from "./format.js";
import { address } from "./place.js";
import { pluginChoice } from "./plugins.js";
import { TASKS } from "./tasks.js";
import { acting, ask, button, field, mistake, nameInput, panel, problem, table, toast } from "./widgets.js";

export async function challengerTab(root, model) {
  const list = h("div.stack");
  const contests = new Map();
  const championCurve = new Curve();
  let champion;

  async function update() {
    const { about } = model;
    champion = about.follows == null ? about : await describe(about.follows);
    const names = about.follows == null ? about.followers : [model.name];
    for (const [name, { view }] of contests) {
      if (names.includes(name)) continue;
      view.remove();
      contests.delete(name);
    }
    for (const name of names.filter((each) => !contests.has(each))) {
      contests.set(name, contest(model, name));
      list.append(contests.get(name).view);
    }
    if (names.length) await championCurve.follow(champion);
    await Promise.all([...contests.values()].map((each) => each.update(champion, championCurve)));
  }

  fill(root, list, await starter(model, () => champion ?? model.about));
  return update;
}

function contest(model, name) {
  const [actions, figures, caption, plot] = [h("div.row"), h("div.stack"), h("span"), h("div")];
  const curve = new Curve();

  async function update(champion, championCurve) {
    try {
      const challenger = await describe(name);
      patch(actions,
        button("Drop", () => drop(model, champion, challenger), "small"),
        button("Promote", () => promote(model, champion, challenger), "small.primary"),
      );
      patch(figures, lag(challenger), comparison([champion, challenger]));
      if (!TASKS[champion.task].lines) return;
      await curve.follow(challenger);
      // A follower's lessons keep their times, so one that is behind ends earlier on the chart.
      const ahead = championCurve.lessons.filter(({ time }) => time > curve.lessons.at(-1)?.time);
      patch(caption, chartTitle(championCurve));
      patch(plot, chart(championCurve, [
        { name: champion.model, kind: "first", values: championCurve.lines()[0].values },
        { name, kind: "second", values: [...curve.lines()[0].values, ...ahead.map(() => null)] },
      ], plot.clientWidth));
    } catch (error) {
      patch(figures, problem(error));
    }
  }

  return { view: h("div.columns", panel("Side by side", actions, figures), TASKS[model.about.task].lines && panel(caption, null, plot)), update };
}

const lag = ({ paused, missed }) =>
  h("div.row",
    paused && h("span.badge.warning", "The challenger is paused, and falls behind"),
    missed > 0 && h("span.badge.warning", `It has missed ${counted(missed, "lesson")}`),
  );

async function promote(model, champion, challenger) {
  const send = sender();
  const swapped = await ask({
    title: ["Promote ", h("bdi", challenger.model), "?"],
    body: h("p", "The two swap names, so ", h("bdi", champion.model), " is answered by the challenger at once. The old champion follows it, and promoting again swaps them back."),
    action: "Promote",
    async work() {
      try {
        await send("rename", { ...toModel(challenger), to: champion.model, swap: true, if_to_serial: champion.serial });
      } catch (error) {
        throw error.changed ? mistake("someone else has promoted or replaced one of the two meanwhile, so nothing was changed") : error;
      }
    },
  });
  await model.refresh();
  if (swapped) toast("The models have swapped names.");
}

async function drop(model, champion, challenger) {
  const send = sender();
  const dropped = await ask({
    title: "Drop the challenger?",
    body: h("p", "This removes ", h("bdi", challenger.model), " for good."),
    action: "Drop",
    danger: true,
    work: () => send("drop", toModel(challenger)),
  });
  if (dropped && challenger.model === model.name) location.hash = address(champion.model, "challenger");
  else await model.refresh();
}

function comparison(pair) {
  const both = (cell) => pair.map(cell);
  const task = TASKS[pair[0].task];
  const measures = task.measures.map(([name, key, better, format = task.format]) => {
    const values = both(({ metrics }) => metrics[key]);
    const wins = (side) => !values.includes(null) && better * (values[side] - values[1 - side]) > 0;
    return [name, ...values.map((value, side) => h(wins(side) ? "b.better" : "span", format(value)))];
  });
  return table(["", "Champion", "Challenger"], [
    ["Model", ...both(({ model }) => h("a", { href: address(model) }, h("bdi", model)))],
    ["Extractor", ...both(({ extractor }) => extractor.name)],
    ["Learner", ...both(({ learner }) => learner.name)],
    ...measures,
    ["Learned", ...both(({ learned }) => count(learned))],
    ["Memory", ...both(({ memory }) => size(memory))],
  ]);
}

// `champion()` gives its latest description.
async function starter(model, champion) {
  const free = () => freeName(model.about.follows ?? model.name, "challenger");
  const plugins = await call("plugins");
  const name = nameInput({ value: await free(), required: true });
  const [extractor, learner] = [pluginChoice("Extractor", plugins.extractors, "The same"), pluginChoice("Learner", plugins.learners, "The same")];
  const start = h("button.primary", "Start");
  let send = sender();
  const submit = async () => {
    const request = { ...toModel(champion()), to: name.value.trim(), follow: true, extractor: extractor.value(), learner: learner.value() };
    start.disabled = true;
    await send("fork", request).finally(() => (start.disabled = false));
    send = sender();
    if (request.model !== model.name) return void (location.hash = address(request.model, "challenger"));
    name.value = await free();
    await model.refresh();
  };
  return panel("Start a challenger", null, h("div.stack",
    h("p.quiet", "It learns the champion's history and then each new lesson, and answers nobody until it is promoted."),
    h("form.toolbar", { onsubmit: acting(submit) }, field("Name", name), extractor.field, learner.field, start),
    extractor.hint, learner.hint,
  ));
}

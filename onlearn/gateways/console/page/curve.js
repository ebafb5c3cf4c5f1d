// How well a model did on its latest lessons, each judged by the prediction made before it.

import { post, toModel } from "./api.js";
import { TASKS } from "./tasks.js";

const LESSONS = 1000;

export class Curve {
  lessons = [];
  // With those that have no label, and so no score.
  #all = [];
  #seen = null;

  // Fetches only what is new, unless lessons have left the model.
  async follow(about) {
    const seen = this.#seen?.serial === about.serial && this.#seen.last_undo === about.last_undo ? this.#seen : null;
    if (seen?.seq === about.seq && seen.learned === about.learned) return;
    let lessons = null;
    if (seen && about.seq > seen.seq && about.seq - seen.seq < LESSONS) {
      const added = await firstLessons(about, seen.seq);
      if (seen.learned + added.length === about.learned) lessons = [...this.#all, ...added];
    }
    this.#all = (lessons ?? (await firstLessons(about, about.oldest))).slice(-LESSONS);
    this.task = TASKS[about.task];
    this.lessons = this.#all.filter(({ y }) => y != null || this.task.unsupervised);
    this.#seen = about;
  }

  get window() {
    return Math.min(Math.max(Math.round(this.lessons.length / 100) * 10, 10), 100);
  }

  // {name, kind, values} for the model, and then for what it is compared with.
  lines() {
    return this.task.lines(this).map(([name, kind, values]) => ({ name, kind, values }));
  }

  // The moving ratio of the [amount, out of] that `score` gives for each lesson, or null for one that has no score.
  running(score) {
    const scores = this.lessons.map(score);
    return scores.map((_, index) => {
      const recent = scores.slice(Math.max(index + 1 - this.window, 0), index + 1).filter(Boolean);
      const total = (side) => recent.reduce((sum, each) => sum + each[side], 0);
      return recent.length < this.window / 4 ? null : total(0) / total(1);
    });
  }
}

async function firstLessons(about, after) {
  const wanted = { ...toModel(about), after, until: about.seq, count: LESSONS, outcomes_only: true };
  return (await post("page/lessons", wanted)).samples.filter((lesson) => !lesson.corrected);
}

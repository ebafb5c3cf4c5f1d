// How well a model did on its latest lessons, each judged by the prediction made before it.

import { post, toModel } from "./api.js";

const LESSONS = 1000;

export class Curve {
  lessons = [];
  #seen = null;

  // Fetches only what is new, unless lessons have left the model.
  async follow(about) {
    const seen = this.#seen?.serial === about.serial && this.#seen.last_undo === about.last_undo ? this.#seen : null;
    if (seen?.seq === about.seq && seen.learned === about.learned) return;
    let lessons = null;
    if (seen && about.seq > seen.seq && about.seq - seen.seq < LESSONS) {
      const added = await firstLessons(about, seen.seq);
      if (seen.learned + added.length === about.learned) lessons = [...this.lessons, ...added];
    }
    this.lessons = (lessons ?? (await firstLessons(about, about.oldest))).slice(-LESSONS);
    this.regresses = about.task === "regress";
    this.#seen = about;
  }

  get window() {
    return Math.min(Math.max(Math.round(this.lessons.length / 100) * 10, 10), 100);
  }

  // Each of these is the running accuracy, or in regression the running error, of one way to predict.
  model() {
    return this.#running(({ predicted }) => predicted);
  }

  noChange() {
    return this.#running((_, index) => this.lessons[index - 1]?.y);
  }

  majority() {
    const counts = new Map();
    let commonest;
    return this.#running(({ y }) => {
      const guess = commonest;
      counts.set(y, (counts.get(y) ?? 0) + 1);
      if (counts.get(y) > (counts.get(commonest) ?? 0)) commonest = y;
      return guess;
    });
  }

  mean() {
    let sum = 0;
    return this.#running(({ y }, index) => {
      const guess = index ? sum / index : null;
      sum += y;
      return guess;
    });
  }

  #running(predict) {
    const scores = this.lessons.map((lesson, index) => {
      const guess = predict(lesson, index);
      if (!this.regresses) return Number(guess === lesson.y);
      return guess == null ? null : Math.abs(Number(guess) - lesson.y);
    });
    return scores.map((_, index) => {
      const recent = scores.slice(Math.max(index + 1 - this.window, 0), index + 1).filter((score) => score != null);
      return recent.length < this.window / 4 ? null : recent.reduce((sum, score) => sum + score) / recent.length;
    });
  }
}

async function firstLessons(about, after) {
  const wanted = { ...toModel(about), after, until: about.seq, count: LESSONS, outcomes_only: true };
  return (await post("page/lessons", wanted)).samples.filter((lesson) => !lesson.corrected);
}

// One sample that is being taught: what the model answers afterwards, teaching it again, and undoing it all.

import { call, randomId, sender, toModel } from "./api.js";
import { h } from "./dom.js";
import { checkNoForgetSince, countForgets } from "./forgets.js";
import { answerOf } from "./labelling.js";
import { TASKS } from "./tasks.js";
import { button, mistake, toast } from "./widgets.js";

const MOST_REPEATS = 20;
const GONE = "The lesson is no longer in the history.";
// Where repeating a lesson brings the answer to its target.
const REPEATABLE = new Set(["classify", "transcribe"]);

// Its id makes a second tap harmless: the same label is no second lesson, and another is a correction.
export class Lesson {
  #send = sender();
  #repeats = [];
  #model;
  #sample;
  #onchange;
  // The model and seq at which it was last taught.
  #taught;
  // Whether an undo has taken the sample from the daemon, and has yet to put it back in the queue.
  #isTaken = false;
  #forgets = null;

  // `sample` is {x, user}, or an entry of `held`. `onchange` hears of each "taught" and "undone".
  constructor(model, sample, onchange = () => {}) {
    this.#model = model;
    this.#sample = { id: randomId(), ...sample };
    this.#onchange = onchange;
  }

  async teach(y) {
    const { id, x, version } = this.#sample;
    const ids = [id, ...this.#repeats];
    if (version) await this.#change("feedback", { id, y, if_version: version });
    else await this.#change("learn_many", { ids, xs: ids.map(() => x), ys: ids.map(() => y) });
    await this.#report(y);
  }

  async observe() {
    const { id, x } = this.#sample;
    await this.#change("observe", { id, x });
    toast("Observed, without a label.", button("Undo", () => this.undo(), "small"));
    await this.#changed("taught");
  }

  async undo() {
    const { id, x, version, observed } = this.#sample;
    const isRetry = this.#isTaken;
    // What someone else has erased, as by forgetting its user, must not be stored again.
    this.#isTaken ||= (await this.#forget(this.#send)).forgotten !== 0;
    if (this.#isTaken && (observed || version)) {
      if (isRetry) await checkNoForgetSince(this.#forgets);
      else this.#forgets = await countForgets();
      await (observed ? this.#change("observe", { id, x }) : holdAgain(this.#model.about, this.#sample));
    }
    toast(this.#isTaken ? "The lesson is forgotten." : GONE);
    [this.#repeats, this.#send, this.#isTaken, this.#forgets] = [[], sender(), false, null];
    await this.#changed("undone");
  }

  async #forget(send, fields) {
    const { id, user } = this.#sample;
    try {
      return await send("forget", { ...this.#taught, ids: [id, ...this.#repeats], user, if_held: 0, ...fields });
    } catch (error) {
      if (error.changed === "lessons") throw mistake("someone has labelled this sample since. Their label stays, and nothing was changed");
      throw error;
    }
  }

  async #change(op, fields) {
    const target = toModel(this.#model.about);
    const reply = await this.#send(op, { ...target, user: this.#sample.user, ...fields });
    this.#send = sender();
    // A change that was sent again is answered without its seq.
    this.#taught = { ...target, if_seq: reply.seq ?? (await call("status", target)).seq };
  }

  async #changed(how) {
    await this.#onchange(how);
    this.#model.refresh();
  }

  async #answer() {
    const { x, user } = this.#sample;
    return answerOf(await call("predict", { ...toModel(this.#model.about), x, user }));
  }

  async #insist(y) {
    // Repeats would outvote a colleague's correction, or bring back what was forgotten.
    if (!(await this.#forget(call, { dry_run: true })).forgotten) throw mistake(GONE);
    toast("Teaching it again…", null, true);
    try {
      for (let turn = 0; turn < MOST_REPEATS && (await this.#answer()) !== y; turn++) {
        const id = randomId();
        await this.#change("learn", { id, x: this.#sample.x, y });
        this.#repeats.push(id);
      }
    } finally {
      await this.#report(y);
    }
  }

  async #report(y) {
    const { user } = this.#sample;
    // The lesson stands, whether or not this is answered.
    const answer = await this.#answer().catch(() => null);
    const { task } = this.#model.about;
    const { target } = TASKS[task];
    const isWrong = REPEATABLE.has(task) && answer != null && answer !== y;
    toast(
      [
        "Taught as ", h("bdi", target(y)), user != null && [" for ", h("bdi", user)],
        this.#repeats.length > 0 && `, ${this.#repeats.length + 1} times`, ".",
        answer != null && [isWrong ? " It still answers " : " It now answers ", h("bdi", target(answer)), "."],
      ],
      [isWrong && button("Teach until it holds", () => this.#insist(y), "small"), button("Undo", () => this.undo(), "small")],
      isWrong,
    );
    await this.#changed("taught");
  }
}

// Puts an entry of `held` back in the queue, unless its id has been used again.
export const holdAgain = (about, { id, user, x, default: label }) =>
  call("predict", { ...toModel(about), id, user, x, default: label, if_version: 0 });

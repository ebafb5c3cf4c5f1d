// The two kinds of traffic: guesses, of which only the latest matters, and changes, of which none may be lost.

import { pauseAfter, sleep } from "./gateway.js";

// Well within a writer's rate limit.
const GUESS_MILLISECONDS = 50;

// One question at a time, always about the latest ink, so that a slow connection never falls behind the pen.
export class Guesser {
  #isAsking = false;
  #isStale = false;
  #ask;
  #onfailure;

  constructor(ask, onfailure) {
    [this.#ask, this.#onfailure] = [ask, onfailure];
  }

  async refresh() {
    this.#isStale = true;
    if (this.#isAsking) return;
    this.#isAsking = true;
    for (let failures = 0; this.#isStale; ) {
      this.#isStale = false;
      try {
        await Promise.all([this.#ask(), sleep(GUESS_MILLISECONDS)]);
        failures = 0;
      } catch (error) {
        const pause = pauseAfter(error, failures++);
        this.#onfailure(error, pause !== null);
        this.#isStale ||= pause !== null;
        // Also after a refusal, or each further point would ask again at once.
        await sleep(pause ?? 10 * GUESS_MILLISECONDS);
      }
    }
    this.#isAsking = false;
  }
}

// One for the page, so that a pad's lesson cannot arrive after another's `forget`.
let lastChange = Promise.resolve();

// Tries `send` after all earlier changes, until it is answered. So it must be safe to repeat.
export function deliver(send, onpause) {
  const delivery = lastChange.then(async () => {
    for (let failures = 0; ; failures++) {
      try {
        return await send();
      } catch (error) {
        const pause = pauseAfter(error, failures);
        if (pause === null) throw error;
        onpause(error);
        await sleep(pause);
      }
    }
  });
  lastChange = delivery.catch(() => {});
  return delivery;
}

// Whose a drawing is. The page is not trusted to say when another user has logged in, so the pad asks.

import { anotherUser } from "./gateway.js";

// Nobody logs in between two strokes that come quicker than this.
const PAUSE_MILLISECONDS = 2000;

export class Writer {
  // Undefined for as long as the pad has seen no token.
  user;
  #gateway;
  #confirmed = null;
  #restsFrom = Infinity;

  // It is whoever is logged in now.
  constructor(gateway) {
    this.#gateway = gateway;
    this.askAgain();
  }

  // The user, or a refusal if the last look found another.
  confirm() {
    return this.#confirmed ?? this.askAgain();
  }

  askAgain() {
    const asked = (this.#confirmed = this.#ask());
    asked.catch(() => this.#confirmed === asked && (this.#confirmed = null));
    return asked;
  }

  noteInk(isWriting) {
    if (Date.now() - this.#restsFrom > PAUSE_MILLISECONDS) this.askAgain();
    this.#restsFrom = isWriting ? Infinity : Date.now();
  }

  async #ask() {
    const last = this.#gateway.user;
    let user;
    try {
      user = await this.#gateway.identify();
    } catch (error) {
      // Or ink that waits would be taken for that of whoever is there when it ends.
      this.user ??= last;
      throw error;
    }
    if (user !== (this.user ??= user)) throw anotherUser();
    return user;
  }
}

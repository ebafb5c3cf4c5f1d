// A client that makes one request at a time, and may send a change again without applying it twice.
import { randomUUID } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import { decode, encode } from "@msgpack/msgpack";
import { Request } from "zeromq";

const ATTEMPTS = 5;

export class Client {
  #name = randomUUID();
  #count = 0;
  #socket;

  // A model's very first request may take half a minute, while its kernels are compiled.
  constructor(endpoint, seconds = 60) {
    const options = { correlate: true, relaxed: true, linger: 0, receiveTimeout: 1000 * seconds };
    this.#socket = new Request({ ...options, immediate: true, sendTimeout: 1000 });
    this.#socket.connect(endpoint);
  }

  async request(op, fields = {}) {
    const frame = encode({ op, once: [this.#name, ++this.#count], ...fields }, { ignoreUndefined: true });
    for (let attempt = 1; ; attempt++) {
      const reply = await this.#ask(frame);
      if (reply.ok) return reply;
      const { code, message } = reply.error;
      if (attempt === ATTEMPTS || !["busy", "storage", "unreachable"].includes(code)) {
        throw Object.assign(new Error(message), { code });
      }
      await pause(50 * 2 ** attempt);
    }
  }

  close() {
    this.#socket.close();
  }

  async #ask(frame) {
    try {
      await this.#socket.send(frame);
      const [reply] = await this.#socket.receive();
      return decode(reply);
    } catch (error) {
      if (error.code !== "EAGAIN") throw error;
      return { error: { code: "unreachable", message: "no daemon answers; start one with `onlearn serve`" } };
    }
  }
}

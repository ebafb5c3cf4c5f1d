// A client that sends its requests in turn, and may send a change again without applying it twice.
import { randomUUID } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import { decode, encode } from "@msgpack/msgpack";
import { Request } from "zeromq";

const ATTEMPTS = 5;

export class Client {
  #name = randomUUID();
  #count = 0;
  #socket;
  #latest = Promise.resolve();

  // A model's very first request may take half a minute, while its kernels are compiled.
  constructor(endpoint, seconds = 60) {
    if (!/^(ipc|tcp):\/\/./.test(endpoint)) {
      throw new Error(`${endpoint} is not an endpoint; write ipc://PATH or tcp://HOST:PORT`);
    }
    const options = { correlate: true, relaxed: true, linger: 0, receiveTimeout: 1000 * seconds };
    this.#socket = new Request({ ...options, immediate: true, sendTimeout: 1000 });
    this.#socket.connect(endpoint);
  }

  // Event handlers may call this while an earlier request waits, which the socket alone would refuse.
  request(op, fields = {}) {
    const frame = encode({ op, once: [this.#name, ++this.#count], ...fields }, { ignoreUndefined: true });
    const reply = this.#latest.then(() => this.#persist(frame));
    this.#latest = reply.catch(() => {});
    return reply;
  }

  close() {
    this.#socket.close();
  }

  async #persist(frame) {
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

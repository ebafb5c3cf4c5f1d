// Talks to the console's server. `events` tells of "connection" (live, daemon or console) and "locked".

export const events = new EventTarget();

export class Refusal extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

const NO_CONSOLE = { code: "unreachable", message: "the console does not answer; check that it is running" };

export const token = {
  get: () => sessionStorage.getItem("onlearn-token"),
  set: (text) => sessionStorage.setItem("onlearn-token", text),
  clear: () => sessionStorage.removeItem("onlearn-token"),
};

// A label may be a 64-bit integer, which a JavaScript number would round to another label.
export const parse = (text) =>
  JSON.parse(text, (_, value, context) =>
    Math.abs(value) > Number.MAX_SAFE_INTEGER && typeof value === "number" && /^-?\d+$/.test(context?.source)
      ? BigInt(context.source)
      : value,
  );

export const stringify = (value, indent) =>
  JSON.stringify(value, (_, item) => (typeof item === "bigint" ? JSON.rawJSON(String(item)) : item), indent);

export const randomId = () => `console-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(16)}`;

function announce(state) {
  events.dispatchEvent(new CustomEvent("connection", { detail: state }));
}

function outcome(reply) {
  announce(reply.error?.code === "unreachable" ? "daemon" : "live");
  if (!reply.ok) throw new Refusal(reply.error);
  return reply;
}

export async function post(path, fields = {}) {
  const request = { method: "POST", headers: { Authorization: `Bearer ${token.get()}` }, body: stringify(fields) };
  let response, reply;
  try {
    response = await fetch(path, request);
    reply = parse(await response.text());
  } catch {
    announce("console");
    throw new Refusal(NO_CONSOLE);
  }
  if (response.status === 401) events.dispatchEvent(new Event("locked"));
  return outcome(reply);
}

export const call = (op, fields) => post(`v1/${op}`, fields);

// An unused name that `fork` accepts for a "copy" or a "challenger" of the model, on a cluster too.
export const freeName = async (model, purpose) => (await post("page/name", { model, purpose })).name;

// A WebSocket that opens when it is needed, and again after it was lost.
export class Channel {
  #opening = null;
  #waiting = new Map();
  #sent = 0;

  async call(op, fields) {
    const socket = await (this.#opening ??= this.#open());
    const ref = ++this.#sent;
    socket.send(stringify({ ...fields, op, ref }));
    return outcome(await new Promise((resolve, reject) => this.#waiting.set(ref, { resolve, reject })));
  }

  close() {
    this.#opening?.then((socket) => socket.close(), () => {});
  }

  #open() {
    const address = new URL("v1/ws", location.href).href.replace(/^http/, "ws");
    const socket = new WebSocket(address, ["onlearn", `bearer.${token.get()}`]);
    socket.onmessage = ({ data }) => {
      const reply = parse(data);
      this.#waiting.get(reply.ref)?.resolve(reply);
      this.#waiting.delete(reply.ref);
    };
    return new Promise((resolve, reject) => {
      socket.onopen = () => resolve(socket);
      socket.onclose = () => {
        for (const waiter of [{ reject }, ...this.#waiting.values()]) waiter.reject(new Refusal(NO_CONSOLE));
        this.#waiting.clear();
        this.#opening = null;
      };
    });
  }
}

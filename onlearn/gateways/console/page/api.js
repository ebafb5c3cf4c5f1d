// Talks to the console's server. `events` tells of "connection" (live, daemon or console) and "locked".

export const events = new EventTarget();

export class Refusal extends Error {
  // `changed` comes with a guard's refusal, and says what is no longer as it was shown.
  constructor({ code, message, changed }) {
    super(message);
    this.code = code;
    this.changed = changed;
  }
}

const NO_CONSOLE = { code: "unreachable", message: "the console does not answer; check that it is running" };
// The browser would refuse to send anything else in a header.
const SENDABLE = /^[!-~]+$/;

export const token = {
  get: () => sessionStorage.getItem("onlearn-token"),
  set: (text) => sessionStorage.setItem("onlearn-token", text.trim()),
  clear: () => sessionStorage.removeItem("onlearn-token"),
};

// A label may be a 64-bit integer, which a JavaScript number would round to another label.
export const parse = (text) =>
  JSON.parse(text, (_, value, context) =>
    Math.abs(value) > Number.MAX_SAFE_INTEGER && typeof value === "number" && /^-?\d+$/.test(context?.source)
      ? BigInt(context.source)
      : value,
  );

// Without its exponent, a large float would arrive as an integer.
function exact(item) {
  if (typeof item === "bigint") return JSON.rawJSON(String(item));
  return Number.isInteger(item) && !Number.isSafeInteger(item) ? JSON.rawJSON(item.toExponential()) : item;
}

export const stringify = (value) => JSON.stringify(value, (_, item) => exact(item));

export const randomId = () => `console-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(16)}`;

function announce(state) {
  events.dispatchEvent(new CustomEvent("connection", { detail: state }));
}

function outcome(reply) {
  announce(reply.error?.code === "unreachable" ? "daemon" : "live");
  if (!reply.ok) throw new Refusal(reply.error);
  return reply;
}

function lockedOut() {
  events.dispatchEvent(new Event("locked"));
  return new Refusal({ code: "forbidden", message: "the console does not know that token" });
}

export async function post(path, fields = {}) {
  if (!SENDABLE.test(token.get())) throw lockedOut();
  const request = { method: "POST", headers: { Authorization: `Bearer ${token.get()}` }, body: stringify(fields) };
  let response, reply;
  try {
    response = await fetch(path, request);
    reply = parse(await response.text());
  } catch {
    announce("console");
    throw new Refusal(NO_CONSOLE);
  }
  if (response.status === 401) throw lockedOut();
  return outcome(reply);
}

export const call = (op, fields) => post(`v1/${op}`, fields);

const CLIENT = randomId();
let changes = 0;

// Gives a `call` for the changes of one dialog, card or lesson. What it is asked to send twice in a row has one
// `once`, so that trying again after a lost reply is safe.
export function sender() {
  let last;
  return (op, fields) => {
    const request = stringify([op, fields]);
    if (request !== last?.request) last = { request, once: [CLIENT, ++changes] };
    return call(op, { ...fields, once: last.once });
  };
}

// The replies to `status` and `describe`, of one and the same model.
export async function describe(model) {
  const status = await call("status", { model });
  try {
    return { ...status, ...(await call("describe", { model, if_serial: status.serial })) };
  } catch (error) {
    if (error.changed) return describe(model);
    throw error;
  }
}

// The fields that take a request to the model that was described, and to no other that has its name by then.
export const toModel = (about) => ({ model: about.model, if_serial: about.serial });

// An unused name that `fork` accepts for a "copy" or a "challenger" of the model, on a cluster too.
export const freeName = async (model, purpose) => (await post("page/name", { model, purpose })).name;
export const classifierName = (model) => freeName(model, "named");

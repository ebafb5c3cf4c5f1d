// Sends requests to the gateway with a writer's token, and knows which failures pass.

const TIMEOUT_MILLISECONDS = 30_000;
const [FIRST_PAUSE, LONGEST_PAUSE] = [250, 5000];
// A browser sends on 64 KiB in all for a page that has been left.
const MOST_BYTES_KEPT_ALIVE = 60_000;
const PASSING = new Set(["unreachable", "busy", "storage"]);

const refusal = ({ message, ...details }) => Object.assign(new Error(message), details);
const unreachable = (what) => refusal({ code: "unreachable", message: `${what} does not answer` });
export const anotherUser = () => refusal({ code: "forbidden", changed: "user", message: "another user has logged in since this was written" });

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// How long to wait after so many failures in a row, or null if trying again is of no use.
export function pauseAfter(error, failures) {
  // The page may yet set a new token, and a model that has just been swapped is there at the next try.
  if (!PASSING.has(error.code) && !error.expired && error.changed !== "model") return null;
  return 1000 * error.retry_after || Math.min(FIRST_PAUSE * 2 ** failures, LONGEST_PAUSE) * (1 - Math.random() / 2);
}

async function fetchText(address, options, what) {
  try {
    const response = await fetch(address, { ...options, signal: AbortSignal.timeout(TIMEOUT_MILLISECONDS) });
    return [response.status, await response.text()];
  } catch {
    throw unreachable(what);
  }
}

export async function fetchToken(address) {
  const [status, text] = await fetchText(address, { cache: "no-store" }, "the application");
  if (status >= 500) throw unreachable("the application");
  if (status !== 200) throw refusal({ code: "forbidden", message: `the application gave no token, but status ${status}` });
  return text;
}

const noToken = () => refusal({ code: "forbidden", message: "the pad has no writer's token; set `token` or `token-url`" });

// Not checked here: the gateway does that.
function userOf(token) {
  try {
    const bytes = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    return JSON.parse(new TextDecoder().decode(Uint8Array.from(bytes, (each) => each.charCodeAt(0)))).sub;
  } catch {
    throw noToken();
  }
}

export class Gateway {
  // Whose the latest token was.
  user;
  #token = null;
  // Answers may cross, and only that to the latest question is kept.
  #questions = 0;
  #address;
  #newToken;

  // Both are functions, since attributes may change.
  constructor(address, newToken) {
    [this.#address, this.#newToken] = [address, newToken];
  }

  // For when the page gives another token, which may be another user's.
  reset() {
    [this.#token, this.user] = [null, undefined];
    this.#questions++;
  }

  // Who is logged in now. Undefined if the page gives no token, as one that has replaced `request` need not.
  async identify() {
    return (await this.#renew()).user;
  }

  // With a `user` among its fields, it goes under that user's token or not at all. Otherwise it is for whoever is logged in now.
  async send(op, fields) {
    let [status, text] = await this.#post(op, fields);
    if (status === 401) [status, text] = await this.#post(op, fields);
    let reply;
    try {
      reply = JSON.parse(text);
    } catch {
      // A proxy's own page.
    }
    if (reply?.ok) return reply;
    throw reply?.error?.code ? refusal(reply.error) : unreachable("the gateway");
  }

  async #renew() {
    const question = ++this.#questions;
    const given = await this.#newToken();
    const token = given == null ? null : String(given).trim();
    const user = token === null ? undefined : userOf(token);
    if (question === this.#questions) [this.#token, this.user] = [token, user ?? this.user];
    return { token, user };
  }

  async #post(op, fields) {
    const isAtHand = this.#token !== null && fields?.user === this.user;
    const { token, user } = isAtHand ? { token: this.#token, user: this.user } : await this.#renew();
    if (token === null) throw noToken();
    if ((fields?.user ?? user) !== user) throw anotherUser();
    const body = new TextEncoder().encode(JSON.stringify(fields));
    // The last correction often comes just before the form is sent.
    const keepalive = op !== "predict" && body.length <= MOST_BYTES_KEPT_ALIVE;
    const request = { method: "POST", headers: { Authorization: `Bearer ${token}` }, body, keepalive };
    const answer = await fetchText(new URL(`v1/${op}`, this.#address()), request, "the gateway");
    if (answer[0] === 401) this.#token = null;
    return answer;
  }
}

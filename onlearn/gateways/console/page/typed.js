// Reads what a person typed as a number, JSON or a label. What cannot be kept as typed is refused.

import { parse } from "./api.js";
import { mistake } from "./widgets.js";

export const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
export const TRUTH = /^(true|false)$/i;
const WHOLE = /^[-+]?\d+$/;

// `word` matches NUMBER. `what` names it in a refusal.
export function readNumber(word, what) {
  if (WHOLE.test(word)) {
    const whole = BigInt(word);
    if (whole < -(2n ** 63n) || whole >= 2n ** 64n) throw mistake(`${what} has too many digits to be kept as a number`);
    return parse(String(whole));
  }
  const number = Number(word);
  if (!Number.isFinite(number)) throw mistake(`${what} is too large a number`);
  if (number === 0 && /^[^e]*[1-9]/i.test(word)) throw mistake(`${what} is too small a number`);
  return number;
}

export function readJson(typed, what) {
  try {
    return JSON.parse(typed, (_, value, context) => (typeof value === "number" ? readNumber(context?.source ?? String(value), `a part of ${what}`) : value));
  } catch (error) {
    if (error instanceof SyntaxError) throw mistake(`${what} is not JSON; write numbers like [1.5, 2, 0], and text in double quotes`);
    throw error;
  }
}

// As the type that this model's labels have.
export function readLabel(about, typed) {
  const word = typed.trim();
  if (!word) throw mistake("type a label first");
  if (about.task === "regress") {
    if (!NUMBER.test(word)) throw mistake("type a number, such as 12.5");
    return readNumber(word, "the value");
  }
  const known = about.labels[0]?.[0] ?? "";
  if (typeof known === "string") return word;
  if (typeof known === "boolean") {
    if (!TRUTH.test(word)) throw mistake("this model's labels are true and false");
    return word.toLowerCase() === "true";
  }
  if (!WHOLE.test(word)) throw mistake("this model's labels are whole numbers");
  return readNumber(word, "the label");
}

// In the form in which the daemon keeps a transcription.
export function readText(typed) {
  const lines = typed.normalize("NFC").split("\n").map((line) => line.trim().replace(/\s+/g, " ")).filter(Boolean);
  if (!lines.length) throw mistake("type what is written first");
  return lines.join("\n");
}

// For names that people would take for the same.
export const folded = (name) => name.normalize("NFKC").toLowerCase().replace(/[\s_-]+/g, "");

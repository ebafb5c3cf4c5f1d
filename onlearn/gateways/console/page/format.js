// Figures and names as a person reads them.

import { stringify } from "./api.js";

const NOTHING = "–";

export const text = (value) => (value == null ? NOTHING : typeof value === "string" ? value : stringify(value));
export const count = (value) => (value == null ? NOTHING : value.toLocaleString("en"));
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share, digits = 1) => (share == null ? NOTHING : `${(100 * share).toFixed(digits)}%`);
export const sentence = (message) => message.replace(/^\p{Ll}/u, (first) => first.toUpperCase()).replace(/[^.?]$/, "$&.");
export const moment = (seconds) =>
  new Date(1000 * seconds).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

// Digits before the point are never rounded away.
export function figure(value, digits = 4) {
  if (value == null) return NOTHING;
  const magnitude = Math.abs(Number(value));
  const notation = magnitude >= 1e15 || (magnitude > 0 && magnitude < 1e-5) ? "scientific" : "standard";
  const rounding = notation === "standard" && magnitude >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  return value.toLocaleString("en", { notation, signDisplay: "negative", ...rounding });
}

const FIELDS = { x: "the sample", xs: "the sample", y: "the label", ys: "the label", model: "the name", to: "the name", user: "the user" };

// The daemon writes for programmers: advice that names an operation or a field is of no use on this page.
export function inPlainWords(message) {
  const [cause, ...advice] = message.split("; ");
  const kept = [cause, ...advice.filter((clause) => !clause.includes("`") || clause.includes("`onlearn "))];
  return sentence(kept.join("; ").replace(/`([^`]*)`/g, (_, word) => (Object.hasOwn(FIELDS, word) ? FIELDS[word] : word)));
}

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 4);
  const value = bytes / 1024 ** power;
  return `${value.toFixed(power && value < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

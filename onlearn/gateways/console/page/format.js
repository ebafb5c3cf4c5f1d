// Figures and names as a person reads them.

import { stringify } from "./api.js";

const NOTHING = "–";

export const text = (value) => (value == null ? NOTHING : typeof value === "string" ? value : stringify(value));
export const count = (value) => (value == null ? NOTHING : value.toLocaleString("en"));
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share, digits = 1) => (share == null ? NOTHING : `${(100 * share).toFixed(digits)}%`);
export const figure = (value) =>
  value == null ? NOTHING : value.toLocaleString("en", { maximumSignificantDigits: 4 });
export const sentence = (message) => message.replace(/^\p{Ll}/u, (first) => first.toUpperCase()).replace(/[^.?]$/, "$&.");
export const moment = (seconds) =>
  new Date(1000 * seconds).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 4);
  const value = bytes / 1024 ** power;
  return `${value.toFixed(power && value < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export const address = (model, tab) => `#${new URLSearchParams({ model, ...(tab && { tab }) })}`;

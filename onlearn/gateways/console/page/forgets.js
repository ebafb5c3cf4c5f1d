// Keeps the page from storing a sample again whose user may have been forgotten while only the page had it.
//
// Such a `forget` finds nothing to erase, and leaves no trace in the model. So this goes by the daemon's count of them.

import { call } from "./api.js";
import { mistake } from "./widgets.js";

const CLOCK_DRIFT = 1.01;

export async function countForgets() {
  const { requests, uptime } = await call("stats");
  return { count: requests.forget ?? 0, uptime, at: Date.now() };
}

export async function checkNoForgetSince(then) {
  const asked = Date.now();
  const now = await countForgets();
  // A restart sets the count back.
  const isSameRun = then && (now.uptime - then.uptime) * CLOCK_DRIFT >= (asked - then.at) / 1000;
  if (!isSameRun || now.count !== then.count) throw mistake("the sample cannot be put back, since its user may have been forgotten meanwhile");
}

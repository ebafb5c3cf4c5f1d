// node handwriting.js ENDPOINT [MODEL], after `onlearn alphabet pad`.
import { randomUUID } from "node:crypto";
import { Client } from "./client.js";

const [endpoint, model = "pad"] = process.argv.slice(2);
if (!endpoint) {
  console.error("Give the daemon's endpoint, which `onlearn ping` prints: node handwriting.js ENDPOINT [MODEL]");
  process.exit(2);
}
const user = "example";
let client;

// Sends a stroke whenever it has grown, without waiting for the last guess, as a pointer's move events would.
async function draw(strokes) {
  const id = randomUUID();
  const guesses = [];
  for (const [at, stroke] of strokes.entries()) {
    for (let points = 1; points <= stroke.length; points++) {
      // With `at`, a repeat does no harm, and without `once` the guess does not wait for the disk.
      const piece = { id, at, x: [stroke.slice(0, points)], once: undefined };
      guesses.push(client.request("append", { model, user, ...piece }));
    }
  }
  return { id, guess: (await Promise.all(guesses)).at(-1) };
}

try {
  client = new Client(endpoint);
  const seven = await draw([[[10, 12], [62, 10], [45, 50], [30, 90]]]);
  console.log(`first drawing: ${seven.guess.label}`);
  await client.request("discard", { model, user, id: seven.id });

  const star = await draw([[[0, 90], [35, 0], [70, 90], [-10, 35], [80, 35], [0, 90]]]);
  console.log(`second drawing: ${star.guess.unfamiliar ? "unfamiliar" : star.guess.label}`);
  await client.request("feedback", { model, user, id: star.id, y: "★" });

  const another = [[[5, 180], [74, 4], [136, 176], [-14, 72], [158, 66], [9, 174]]];
  console.log(`after one lesson: ${(await client.request("predict", { model, user, x: another })).label}`);
  await client.request("forget", { model, user });
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  client?.close();
}

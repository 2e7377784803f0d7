// Says who wrote the byte that is picked, and what has ordered that write.
import { byId, element } from "page/dom.js";
import { orderingsBy, readsAt, threadAt, writesBy } from "page/replay.js";
import { lineName, lineOf, threadsName, warpName } from "page/run.js";

/** @type {Record<string, string>} */
const NOUNS = { "copy to": "copy", "copy from": "copy", "MMA on": "MMA", "MMA into": "MMA" };

/** @param {View} view */
export function pickedRow({ scene, offset }) {
  return scene.rows.find((row) => offset !== null && row.start <= offset && offset < row.start + row.size);
}

/**
 * @param {Scene} scene
 * @param {Access} access
 * @param {number} offset
 */
export function accessName(scene, access, offset) {
  const thread = threadAt(scene, access, offset);
  const who = thread === null ? warpName(scene, access.warp) : threadsName(scene, thread);
  const when = access.is_left_out ? `before step ${access.step + 1}` : `step ${access.step + 1}`;
  return `the ${NOUNS[access.verb] ?? access.verb} by ${who} at ${lineName(lineOf(scene, access.place))} (${when})`;
}

/**
 * @param {Scene} scene
 * @param {Ordering} ordering
 */
export function orderingName(scene, { what, warp, place, step, threads }) {
  const whom =
    threads === scene.threads ? `all ${threads} threads` : `${threads} of ${scene.threads} threads`;
  const cause =
    what && `${what}, by ${warpName(scene, warp)} at ${lineName(lineOf(scene, place))} (step ${step + 1})`;
  return `for ${whom} since ${cause || `before step ${step + 1}`}`;
}

/**
 * @param {View} view
 * @param {number} offset
 */
function sentences({ scene, step }, offset) {
  /** @param {Access} access */
  const touches = (access) => threadAt(scene, access, offset) !== null;
  const readers = readsAt(scene, step).filter(touches).slice(-4);
  const reading = [
    ...new Set(readers.map((read) => `It is being read: ${accessName(scene, read, offset)}.`)),
  ];
  const write = writesBy(scene, step).findLast(touches);
  if (!write) return ["Nothing has written it.", ...reading];
  const orderings = orderingsBy(write, step).map((each) => `It is complete ${orderingName(scene, each)}.`);
  const unordered = write.is_asynchronous
    ? "Nothing has waited for that yet."
    : "Only that thread can count on it.";
  return [
    `Written by ${accessName(scene, write, offset)}.`,
    ...(orderings.length ? orderings : [unordered]),
    ...reading,
  ];
}

/** @param {View} view */
export function drawHistory(view) {
  const [row, offset] = [pickedRow(view), view.offset];
  const isPicked = row && offset !== null;
  byId("row").textContent = isPicked ? `of ${row.name}` : "";
  byId("byte").value = isPicked ? String(offset - row.start) : "";
  const said = isPicked ? sentences(view, offset) : [];
  byId("history").replaceChildren(...said.map((each) => element("li", "", each)));
}

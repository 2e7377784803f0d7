// The run that the page shows, and words for its parts.
import { byId } from "page/dom.js";

/** @type {Run} */
export const run = JSON.parse(byId("data").textContent ?? "");

/**
 * For PTX, that is the line it was compiled from, if the page has that file.
 * @param {Scene} scene
 * @param {number} place
 */
export function lineOf(scene, place) {
  const [own, ...sources] = scene.places[place];
  return sources.find(([file]) => Object.hasOwn(run.listings, file)) ?? own;
}

/** @param {Line} line */
export function lineName([file, line]) {
  return `${file.split("/").pop()}:${line}`;
}

/**
 * @param {Scene} scene
 * @param {number} rank
 */
function ofRank(scene, rank) {
  return scene.lanes.some((warp) => warp >= 32) ? ` of rank ${rank}` : "";
}

/**
 * @param {Scene} scene
 * @param {number} warp
 */
export function warpName(scene, warp) {
  return `warp ${warp % 32}${ofRank(scene, warp >> 5)}`;
}

/**
 * @param {Scene} scene
 * @param {number} first
 */
export function threadsName(scene, first, last = first) {
  const numbers = first === last ? `thread ${first % 1024}` : `threads ${first % 1024} to ${last % 1024}`;
  return numbers + ofRank(scene, first >> 10);
}

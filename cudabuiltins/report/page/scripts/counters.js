// Shows each thread's groups, and each mbarrier's phase and counts.
import { fillTable } from "page/dom.js";
import { threadsName } from "page/run.js";

const MOST_RANGES = 3;

/** @param {Step[]} steps */
function groupsAfter(steps) {
  /** @type {Map<number, Groups[]>} */
  const byWarp = new Map();
  for (const { groups } of steps) {
    for (const [warp, own] of Map.groupBy(groups, (each) => each.first >> 5)) byWarp.set(warp, own);
  }
  return [...byWarp.values()].flat().sort((a, b) => a.kind.localeCompare(b.kind) || a.first - b.first);
}

/** @param {Groups} groups */
function countsOf({ kind, committed, complete, has_uncommitted }) {
  return [kind, complete, committed - complete, has_uncommitted ? "yes" : "no"];
}

/**
 * @param {Scene} scene
 * @param {Groups[]} alike
 */
function ownersOf(scene, alike) {
  /** @type {[number, number][]} */
  const ranges = [];
  for (const { first, last } of alike) {
    const previous = ranges.at(-1);
    if (previous?.[1] === first - 1) previous[1] = last;
    else ranges.push([first, last]);
  }
  const names = ranges.slice(0, MOST_RANGES).map((each) => threadsName(scene, ...each));
  const others = ranges.slice(MOST_RANGES).reduce((sum, [first, last]) => sum + last - first + 1, 0);
  return names.join(", ") + (others ? ` and ${others} more` : "");
}

/** @param {View} view */
export function drawCounters({ scene, step }) {
  const steps = scene.steps.slice(0, step + 1);
  const alike = Map.groupBy(groupsAfter(steps), (each) => countsOf(each).join());
  const groups = [...alike.values()].map((each) => [ownersOf(scene, each), ...countsOf(each[0])]);
  fillTable("groups", ["Groups of", "Kind", "Complete", "In flight", "Uncommitted"], groups);

  const latest = new Map(steps.flatMap((each) => each.mbarriers).map((each) => [each.offset, each]));
  const mbarriers = [...latest.values()]
    .sort((a, b) => a.offset - b.offset)
    .map((each) => [
      each.name,
      `${each.phase} (parity ${each.phase % 2})`,
      `${each.pending} of ${each.expected}`,
      each.bytes,
    ]);
  fillTable("mbarriers", ["mbarrier", "Phase", "Arrivals due", "Bytes due"], mbarriers);
}

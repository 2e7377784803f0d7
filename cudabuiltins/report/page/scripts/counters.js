// Shows each thread's groups, and each mbarrier's phase and counts.
import { fillTable } from "page/dom.js";
import { threadsName } from "page/run.js";

/**
 * Neighbouring threads that are alike share a row.
 * @param {Step[]} steps
 */
function groupsAfter(steps) {
  /** @type {Map<number, Groups[]>} */
  const byWarp = new Map();
  for (const { groups } of steps) {
    for (const each of groups)
      byWarp.set(
        each.first >> 5,
        groups.filter(({ first }) => first >> 5 === each.first >> 5),
      );
  }
  /** @param {Groups} groups */
  const counts = ({ kind, committed, complete, has_uncommitted }) =>
    [kind, committed, complete, has_uncommitted].join();
  /** @type {Groups[]} */
  const rows = [];
  for (const each of [...byWarp.values()]
    .flat()
    .sort((a, b) => a.kind.localeCompare(b.kind) || a.first - b.first)) {
    const last = rows.at(-1);
    if (last && last.last + 1 === each.first && counts(last) === counts(each)) last.last = each.last;
    else rows.push({ ...each });
  }
  return rows;
}

/** @param {View} view */
export function drawCounters({ scene, step }) {
  const steps = scene.steps.slice(0, step + 1);
  const groups = groupsAfter(steps).map((each) => [
    threadsName(scene, each.first, each.last),
    each.kind,
    each.complete,
    each.committed - each.complete,
    each.has_uncommitted ? "yes" : "no",
  ]);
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

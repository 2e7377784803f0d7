// Tells what shared memory holds after a step, from the accesses up to it.

/**
 * The thread of an access that touches a byte.
 * @param {Scene} scene
 * @param {Access} access
 * @param {number} offset
 */
export function threadAt(scene, access, offset) {
  for (const [start, size, thread, count] of scene.patterns[access.pattern]) {
    if (start <= offset && offset < start + size * count) return thread + Math.floor((offset - start) / size);
  }
  return null;
}

/**
 * @param {Access} access
 * @param {number} step
 */
export function orderingsBy(access, step) {
  return access.orderings.filter((each) => each.step <= step);
}

/**
 * @param {Access | undefined} write
 * @param {number} step
 * @returns {State}
 */
export function stateOf(write, step) {
  if (!write) return "unwritten";
  const last = orderingsBy(write, step).at(-1);
  if (last?.is_all) return "visible";
  return last || !write.is_asynchronous ? "landed" : "flight";
}

/**
 * A plain read lasts until its warp's next step, and any other until something has waited for it.
 * @param {Scene} scene
 * @param {number} step
 */
export function readsAt(scene, step) {
  const lastSteps = new Map(scene.steps.slice(0, step + 1).map((each, at) => [each.warp, at]));
  const resumed = scene.steps.findLastIndex((each, at) => at <= step && each.skipped > 0);
  return scene.accesses.filter((read) => {
    if (read.writes || read.step > step || read.step < resumed) return false;
    return read.is_asynchronous ? !orderingsBy(read, step).length : lastSteps.get(read.warp) === read.step;
  });
}

/**
 * For each byte of a row, one more than the index of the last of these accesses that touches it, or 0.
 * @param {Scene} scene
 * @param {Access[]} accesses
 * @param {Row} row
 */
export function painted(scene, accesses, row) {
  const bytes = new Uint32Array(row.size);
  accesses.forEach((access, at) => {
    for (const [start, size, , count] of scene.patterns[access.pattern]) {
      const end = start + size * count - row.start;
      if (end > 0) bytes.fill(at + 1, Math.max(start - row.start, 0), end);
    }
  });
  return bytes;
}

/**
 * @param {Scene} scene
 * @param {number} step
 */
export function writesBy(scene, step) {
  return scene.accesses.filter((each) => each.writes && each.step <= step);
}

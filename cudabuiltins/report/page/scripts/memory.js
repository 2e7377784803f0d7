// Draws shared memory: a row of cells for each variable or stage.
import { byId, element } from "page/dom.js";
import { painted, readsAt, stateOf, writesBy } from "page/replay.js";

const MOST_CELLS = 32;
/** A cell of several bytes shows the first of these states that any has. */
const STATES = {
  flight: "in flight",
  landed: "landed for its issuer or its waiters",
  visible: "visible to all",
  unwritten: "unwritten",
};

export function drawLegend() {
  const { unwritten, ...written } = STATES;
  const entries = Object.entries({ unwritten, ...written, reading: "being read" });
  byId("legend").append(
    ...entries.map(([state, name]) => element("li", "", element("span", `cell ${state}`), name)),
  );
}

/** @param {View} view */
export function drawMemory({ scene, step, offset }) {
  const [writes, reads] = [writesBy(scene, step), readsAt(scene, step)];
  const states = [undefined, ...writes].map((write) => stateOf(write, step));
  const drawn = scene.rows.flatMap((row) => {
    const [writers, readers] = [painted(scene, writes, row), painted(scene, reads, row)];
    const width = 4 * Math.ceil(row.size / (4 * MOST_CELLS));
    const cells = element("div", "cells");
    for (let start = 0; start < row.size; start += width) {
      const present = new Set(
        [...new Set(writers.subarray(start, start + width))].map((each) => states[each]),
      );
      const isRead = readers.subarray(start, start + width).some(Boolean);
      const cell = cellOf(present, isRead, `${row.name}, byte ${start}`);
      cell.dataset.offset = String(row.start + start);
      cell.classList.toggle(
        "picked",
        offset !== null && Math.floor((offset - row.start) / width) * width === start,
      );
      cells.append(cell);
    }
    cells.dataset.row = row.name;
    return [element("code", "", row.stage === null ? row.name : `${row.name}, stage ${row.stage}`), cells];
  });
  byId("memory").replaceChildren(...(drawn.length ? drawn : ["These steps touch none."]));
}

/**
 * @param {Set<string>} present
 * @param {boolean} isRead
 * @param {string} place
 */
function cellOf(present, isRead, place) {
  const [state, name] = Object.entries(STATES).find(([each]) => present.has(each)) ?? [];
  const cell = element("span", `cell ${state}${isRead ? " reading" : ""}`);
  cell.title = `${place}: ${name}${isRead ? ", being read" : ""}`;
  return cell;
}

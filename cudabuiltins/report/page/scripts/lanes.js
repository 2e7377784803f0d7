// Draws a lane for each warp, with the steps around the current one.
import { byId, shape } from "page/dom.js";
import { lineName, lineOf, warpName } from "page/run.js";

const [PITCH, HEIGHT, LETTER] = [20, 22, 7.3];
/** @type {Record<string, string>} */
const SIGNS = {
  copy: "C",
  commit: "G",
  wait: "W",
  barrier: "B",
  arrive: "A",
  read: "R",
  write: "S",
  mma: "M",
  fence: "F",
  fault: "!",
};
export const KEY =
  "C copy, G commit a group, W wait, B barrier, A arrive, R read, S store, M MMA, F fence. " +
  "Keys: arrows step, Page Up and Down skip, Home and End, Space plays, F goes to the next finding.";

/**
 * Where warps differ, each is named for its part.
 * @param {Scene} scene
 */
function laneNames(scene) {
  const roles = scene.lanes.map((warp) => {
    const own = scene.accesses.filter((each) => each.warp === warp).map((each) => each.verb);
    if (own.includes("copy to")) return "producer";
    return own.length ? "consumer" : "";
  });
  const differ = new Set(roles).size > 1;
  return scene.lanes.map((warp, at) => warpName(scene, warp) + (differ && roles[at] ? `, ${roles[at]}` : ""));
}

/**
 * The steps of the chosen finding, the earlier first.
 * @param {View} view
 */
export function blamedSteps({ scene, moment }) {
  if (!moment) return [];
  return moment.earlier === null ? [moment.step] : [scene.accesses[moment.earlier].step, moment.step];
}

/** @param {View} view */
export function drawLanes(view) {
  const { scene, step } = view;
  const [svg, names, blamed] = [byId("lanes"), laneNames(scene), blamedSteps(view)];
  const left = LETTER * Math.max(...names.map((each) => each.length)) + 8;
  const room = Math.max(Math.floor((svg.clientWidth - left) / PITCH), 1);
  const first = Math.max(Math.min(step - Math.floor(0.8 * room), scene.steps.length - room), 0);
  const bottom = HEIGHT * names.length;
  /** @param {number} at */
  const x = (at) => left + PITCH * (Math.min(Math.max(at - first, -0.5), room) + 0.5);
  /** @param {number} at */
  const y = (at) => HEIGHT * (scene.lanes.indexOf(scene.steps[at].warp) + 0.5);

  const drawn = [shape("rect", { class: "cursor", x: x(step) - PITCH / 2, width: PITCH, height: bottom })];
  names.forEach((name, lane) => {
    const middle = HEIGHT * (lane + 0.5);
    drawn.push(shape("text", { class: "lane", y: middle + 4 }, name));
    drawn.push(shape("line", { x1: left, x2: "100%", y1: middle, y2: middle }));
  });
  if (blamed.length > 1 && blamed[0] < first + room && blamed[1] >= first) {
    const [from, to] = blamed;
    drawn.push(
      shape("path", { class: "edge", d: `M${x(from)} ${y(from)} V${bottom + 4} H${x(to)} V${y(to)}` }),
    );
    const label = from < first ? `missing edge, from step ${from + 1}` : "missing edge";
    drawn.push(shape("text", { x: x(to), y: bottom + 18, "text-anchor": "end" }, label));
  }
  for (let at = first; at < Math.min(first + room, scene.steps.length); at++) {
    const border = x(at) - PITCH / 2;
    if (scene.steps[at].skipped)
      drawn.push(shape("line", { class: "gap", x1: border, x2: border, y2: bottom }));
    drawn.push(box(view, at, `translate(${x(at)} ${y(at)})`, blamed.includes(at)));
  }
  svg.style.height = `${bottom + (blamed.length > 1 ? 22 : 2)}px`;
  svg.replaceChildren(...drawn);
}

/**
 * @param {View} view
 * @param {number} at
 * @param {string} transform
 * @param {boolean} isBlamed
 */
function box({ scene, step }, at, transform, isBlamed) {
  const { kind, what, place } = scene.steps[at];
  const classes = `step ${kind}${at > step ? " future" : ""}${isBlamed ? " blamed" : ""}`;
  return shape(
    "g",
    { class: classes, transform, "data-step": at },
    shape("title", {}, `${what}, at ${lineName(lineOf(scene, place))}`),
    shape("rect", { x: -8, y: -8, width: 16, height: 16, rx: 3 }),
    shape("text", { y: 4 }, SIGNS[kind]),
  );
}

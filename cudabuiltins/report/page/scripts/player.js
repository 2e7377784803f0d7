// Holds what the reader looks at, and moves it by mouse and keyboard.
import { drawCounters } from "page/counters.js";
import { byId } from "page/dom.js";
import { drawFindings } from "page/findings.js";
import { drawHistory, pickedRow } from "page/history.js";
import { drawLanes, KEY } from "page/lanes.js";
import { drawLegend, drawMemory } from "page/memory.js";
import { lineName, lineOf, run, warpName } from "page/run.js";
import { drawSource } from "page/source.js";

const [PACE, SKIP] = [450, 10];
/** @type {View} */
const view = { scene: run.scenes[0], step: 0, finding: null, moment: null, offset: null, line: null };
let timer = 0;

function draw() {
  const { scene, step } = view;
  const { warp, what, place, skipped } = scene.steps[step];
  const gap = skipped ? `, after ${skipped} left out` : "";
  const line = lineName(lineOf(scene, place));
  byId("now").textContent =
    `Step ${step + 1} of ${scene.steps.length}${gap}. ${warpName(scene, warp)}: ${what}, at ${line}`;
  byId("title").textContent = scene.title;
  byId("omitted").textContent = omissions(scene);
  byId("scrub").max = String(scene.steps.length - 1);
  byId("scrub").value = String(step);
  for (const part of [drawLanes, drawSource, drawMemory, drawHistory, drawCounters]) part(view);
}

/** @param {Scene} scene */
function omissions(scene) {
  const skipped = scene.steps.reduce((sum, each) => sum + each.skipped, 0);
  const parts = [skipped && `${skipped} steps between them`, scene.is_cut && "all later steps"].filter(
    Boolean,
  );
  const kept = `This run is long, so the page keeps its start${scene.moments.length ? " and the stretch around each finding" : ""}.`;
  const roles = scene.has_all_warps
    ? ""
    : "One warp of each role has a lane. Memory shows the writes of all.";
  return `${parts.length ? `${kept} Left out: ${parts.join(", and ")}.` : ""} ${roles}`.trim();
}

/** @param {number} step */
function goTo(step) {
  view.line = null;
  view.step = Math.min(Math.max(step, 0), view.scene.steps.length - 1);
  if (view.step === view.scene.steps.length - 1) pause();
  draw();
}

function pause() {
  clearInterval(timer);
  timer = 0;
  byId("play").textContent = "Play";
}

function playOrPause() {
  if (timer) return pause();
  if (view.step === view.scene.steps.length - 1) goTo(0);
  byId("play").textContent = "Pause";
  timer = setInterval(() => goTo(view.step + 1), PACE);
}

/** @param {Finding | undefined} finding */
function jumpTo(finding) {
  if (!finding?.showing) return;
  const scene = run.scenes[finding.showing.scene];
  const moment = scene.moments[finding.showing.moment];
  Object.assign(view, { scene, finding, moment, offset: moment.offset });
  pause();
  drawFindings(view);
  goTo(moment.step);
}

function jumpToNext() {
  const shown = run.findings.filter((each) => each.showing);
  jumpTo(shown[(shown.indexOf(/** @type {Finding} */ (view.finding)) + 1) % shown.length]);
}

/** @param {number} at */
function showPlace(at) {
  const [file, line] = /** @type {Finding} */ (view.finding).places[at];
  view.line = [file, line];
  draw();
}

/** @param {number} offset */
function pick(offset) {
  view.offset = offset;
  draw();
}

/** A number that lies outside the picked row counts on into the others. */
function pickTyped() {
  const typed = byId("byte").valueAsNumber;
  const row = pickedRow(view) ?? view.scene.rows[0];
  if (row && Number.isInteger(typed)) pick(row.start + typed);
}

/** @type {Record<string, () => void>} */
const KEYS = {
  ArrowLeft: () => goTo(view.step - 1),
  ArrowRight: () => goTo(view.step + 1),
  PageUp: () => goTo(view.step - SKIP),
  PageDown: () => goTo(view.step + SKIP),
  Home: () => goTo(0),
  End: () => goTo(Number.POSITIVE_INFINITY),
  " ": playOrPause,
  f: jumpToNext,
};

/** @param {KeyboardEvent} event */
function onKey(event) {
  const target = /** @type {Element} */ (event.target);
  const isTaken = target.id === "byte" || (event.key === " " && target.matches("button, summary"));
  const action = KEYS[event.key === "F" ? "f" : event.key];
  if (!action || isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

/**
 * Pass the number that a clicked part of an element carries.
 * @param {string} id
 * @param {string} name
 * @param {(number: number) => void} action
 */
function onPart(id, name, action) {
  byId(id).addEventListener("click", (event) => {
    const part = /** @type {Element} */ (event.target).closest(`[data-${name}]`);
    if (part) action(Number(part.getAttribute(`data-${name}`)));
  });
}

export function startPlayer() {
  byId("player").hidden = false;
  byId("key").textContent = KEY;
  byId("back").addEventListener("click", KEYS.ArrowLeft);
  byId("next").addEventListener("click", KEYS.ArrowRight);
  byId("play").addEventListener("click", playOrPause);
  byId("scrub").addEventListener("input", () => goTo(byId("scrub").valueAsNumber));
  byId("byte").addEventListener("change", pickTyped);
  onPart("lanes", "step", goTo);
  onPart("memory", "offset", pick);
  onPart("findings", "finding", (number) => jumpTo(run.findings[number]));
  onPart("findings", "place", showPlace);
  addEventListener("keydown", onKey);
  addEventListener("resize", draw);
  drawLegend();
  draw();
}

// Shows the source around the current step.
import { byId, element } from "page/dom.js";
import { blamedSteps } from "page/lanes.js";
import { lineOf, run } from "page/run.js";

/** @param {View} view */
export function drawSource(view) {
  const { scene, step, finding } = view;
  const [file, current] = view.line ?? lineOf(scene, scene.steps[step].place);
  const ofSteps = blamedSteps(view).map((at) => lineOf(scene, scene.steps[at].place));
  const blamed = [...ofSteps, ...(finding?.places ?? [])]
    .filter((each) => each[0] === file)
    .map((each) => each[1]);
  const listing = Object.hasOwn(run.listings, file)
    ? run.listings[file]
    : { [current]: "(this file was not found)" };
  const drawn = Object.entries(listing).flatMap(([key, text]) => {
    const number = Number(key);
    const margin = `${number === current ? ">" : " "}${blamed.includes(number) ? "!" : " "}${key.padStart(4)}  `;
    const line = element("div", "line", element("span", "margin", margin), text);
    line.classList.toggle("current", number === current);
    line.classList.toggle("blamed", blamed.includes(number));
    return number === 1 || number - 1 in listing ? [line] : [element("div", "line", "   ..."), line];
  });
  byId("file").textContent = file;
  byId("listing").replaceChildren(...drawn);
  scrollTo(drawn.find((each) => each.classList.contains("current")));
}

/** @param {HTMLElement | undefined} line */
function scrollTo(line) {
  const listing = byId("listing");
  const distance = (line?.offsetTop ?? 0) - listing.scrollTop;
  if (distance < 40 || distance > listing.clientHeight - 60)
    listing.scrollTop += distance - listing.clientHeight / 2;
}

// Lists the findings. The chosen one shows its two accesses, and the edge that they lack.
import { byId, element, prose } from "page/dom.js";
import { accessName, orderingName } from "page/history.js";
import { orderingsBy } from "page/replay.js";
import { lineName, run } from "page/run.js";

/**
 * @param {Scene} scene
 * @param {Moment} moment
 */
function raceOf(scene, { earlier, later, offset, step }) {
  if (earlier === null || later === null || offset === null) return [];
  const [first, second] = [scene.accesses[earlier], scene.accesses[later]];
  const known = orderingsBy(first, step).at(-1);
  const unwaited = first.is_asynchronous ? " Nothing has waited for the first." : "";
  const reach = known ? ` The first is complete ${orderingName(scene, known)}.` : unwaited;
  return [
    item("First", `${accessName(scene, first, offset)}.`),
    item("Second", `${accessName(scene, second, offset)}.`),
    item("Missing edge", `nothing orders the first before the second.${reach}`),
  ];
}

/**
 * @param {string} label
 * @param {string} text
 */
function item(label, text) {
  return element("li", "", element("b", "", `${label}: `), ...prose(text));
}

/**
 * Those of the chosen finding lead to their lines.
 * @param {Finding} finding
 * @param {boolean} isChosen
 */
function placesOf(finding, isChosen) {
  const parts = finding.places.flatMap(([file, line, text], at) => {
    const name = element(isChosen ? "button" : "span", isChosen ? "place" : "", lineName([file, line]));
    if (isChosen) name.dataset.place = String(at);
    return [at ? "; " : "", ...prose(text), " (", name, ")"];
  });
  return element("li", "", element("b", "", "Places: "), ...parts);
}

/**
 * @param {Finding} finding
 * @param {number} number
 * @param {View | null} view
 */
function card(finding, number, view) {
  const isChosen = view?.finding === finding;
  const jump = element("button", "", "Go to it");
  jump.dataset.finding = String(number);
  const rule = element("b", finding.severity, `${finding.severity}[${finding.rule}]`);
  const place = ` at ${lineName([finding.file, finding.line])}: `;
  const head = element("p", "", ...(finding.showing ? [jump] : []), rule, place, ...prose(finding.message));
  const race = isChosen && view.moment ? raceOf(view.scene, view.moment) : [];
  const shown = (isChosen || !finding.showing) && finding.places.length ? [placesOf(finding, isChosen)] : [];
  const cure = finding.help ? [item("Cure", finding.help)] : [];
  return element(
    "article",
    `finding${isChosen ? " chosen" : ""}`,
    head,
    element("ul", "", ...race, ...shown, ...cure),
  );
}

/** @param {View | null} view */
export function drawFindings(view) {
  const gaps = run.gaps.map((gap) =>
    element("p", "finding", element("b", "incomplete", "Not judged: "), ...prose(gap)),
  );
  byId("findings").replaceChildren(...run.findings.map((each, number) => card(each, number, view)), ...gaps);
}

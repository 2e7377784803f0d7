// Fills the page in.
import { byId, element, prose } from "page/dom.js";
import { drawFindings } from "page/findings.js";
import { startPlayer } from "page/player.js";
import { run } from "page/run.js";

function switchTheme() {
  const root = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? preferred) === "dark" ? "light" : "dark";
}

byId("verdict").textContent = `Verdict: ${run.verdict}`;
byId("verdict").className = run.verdict;
byId("facts").append(...run.facts.map((each) => element("li", "", ...prose(each))));
byId("theme").addEventListener("click", switchTheme);
drawFindings(null);
if (run.scenes.length) startPlayer();
else byId("findings").append(element("p", "", "No steps were recorded."));

// Shows the view that the address names: #VIEW?STATE.
import { cases } from "./cases.js";
import { changes } from "./changes.js";
import { compare } from "./compare.js";
import { day, element, load } from "./parts.js";

const views = new Map(Object.entries({ changes, compare, cases }));
const loading = load("site");
let newest = 0;

async function show() {
  const turn = ++newest;
  const [name, query] = location.hash.slice(1).split("?");
  const view = name || "changes";
  if (!views.has(view)) return location.replace(`charts.html${location.hash}`); // one of asv's links
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  }
  let content;
  try {
    const site = await loading;
    document.getElementById("published").textContent = `Published on ${day(site.published)}.`;
    content = await views.get(view)(site, new URLSearchParams(query));
  } catch (error) {
    content = element("p", { className: "failed", role: "alert" }, error.message);
  }
  if (turn === newest) document.querySelector("main").replaceChildren(element("div", {}, ...[content].flat()));
}

addEventListener("hashchange", show);
show();

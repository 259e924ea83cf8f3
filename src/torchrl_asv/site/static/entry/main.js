// Shows the view that the address names: #VIEW?STATE.
import { casePage } from "./case.js";
import { cases } from "./cases.js";
import { changes } from "./changes.js";
import { compare } from "./compare.js";
import { overview } from "./overview.js";
import { day, element, load, region } from "./parts.js";
import { slow } from "./slow.js";

const views = new Map(Object.entries({ overview, slow, changes, compare, cases, case: casePage }));
const ASV_PAGES = ["regressions", "summarylist", "summarygrid"];
const SITE_TITLE = document.title;
const main = document.querySelector("main");
history.scrollRestoration = "manual";

async function content() {
  const [, name, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)/s);
  const site = await load("site");
  // A suite without areas has no overview.
  document.querySelector("nav a").hidden = !site.areas.length;
  const view = name.toLowerCase() || (site.areas.length && !query ? "overview" : "slow");
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  }
  const state = new URLSearchParams(query);
  const heading = view === "case" ? state.get("name") : document.querySelector("[aria-current]")?.textContent;
  document.title = `${heading ?? "Not found"} · ${SITE_TITLE}`;
  document.getElementById("published").textContent = `Published on ${day(site.published)}.`;
  if (views.has(view)) return views.get(view)(site, state);
  const charted = (about) => about.chart && [about.chart, encodeURIComponent(about.chart)].includes(name);
  if (ASV_PAGES.includes(view) || Object.values(await load("cases")).some(charted)) {
    location.replace(`charts.html${location.hash}`); // one of asv's links
    return [];
  }
  return element("p", { role: "alert" }, `There is no page or case "${name}". Choose one above.`);
}

const page = region(content);
main.replaceChildren(page.node);

async function show() {
  const focused = document.activeElement.id;
  const { top = 0, unfolded = [], link } = history.state ?? {};
  const inside = main.contains(document.activeElement);
  await page.refresh();
  const folds = main.querySelectorAll("details");
  for (const place of unfolded) folds[place]?.unfold();
  const followed = [...main.querySelectorAll("a")].filter((each) => each.href === link?.href)[link?.place];
  const target = followed || (focused && document.getElementById(focused));
  if (target || inside) (target || main).focus({ preventScroll: true });
  scrollTo(0, top);
}

// The place is noted as a link is followed, so that Back returns to it.
function notePlace({ target }) {
  const followed = target.closest("main a");
  const alike = [...main.querySelectorAll("a")].filter((each) => each.href === followed?.href);
  const unfolded = [...main.querySelectorAll("details")].flatMap((each, place) => (each.open ? [place] : []));
  const link = followed && { href: followed.href, place: alike.indexOf(followed) };
  history.replaceState({ top: scrollY, unfolded, link }, "");
}

addEventListener("click", notePlace, true);
addEventListener("hashchange", show);
show();

// What the views are made of. Strings only ever become text nodes, never markup.

export function element(tag, attributes, ...children) {
  const node = Object.assign(document.createElement(tag), attributes);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

const loaded = new Map();

export function load(name) {
  const fetched = async () => {
    const response = await fetch(`entry/${name}.json`, { cache: "no-cache" }).catch(() => null);
    if (response?.ok) return response.json();
    throw new Error(`entry/${name}.json could not be loaded (${response?.status ?? "no connection"}).`);
  };
  if (!loaded.has(name)) {
    loaded.set(name, fetched());
    loaded.get(name).catch(() => loaded.delete(name));
  }
  return loaded.get(name);
}

// A part of the page that `make` fills. It never shows old content while new content loads.
export function region(make) {
  const node = element("div", {});
  let newest = 0;
  async function refresh() {
    const turn = ++newest;
    node.replaceChildren(element("p", { role: "status", className: "faint" }, "Loading…"));
    let content;
    try {
      content = await make();
    } catch (error) {
      const retry = element("button", { onclick: refresh }, "Try again");
      content = [element("p", { className: "failed", role: "alert" }, error.message), retry];
    }
    if (turn === newest) node.replaceChildren(...[content].flat(2).filter(Boolean));
  }
  return { node, refresh };
}

const shownView = () => document.querySelector("nav [aria-current]")?.hash ?? location.hash.split("?")[0];

// Puts a control's value into the address, where Back and a copied link find it.
export function remember(state, name, value) {
  value ? state.set(name, value) : state.delete(name);
  history.replaceState(history.state, "", `${shownView()}?${state}`);
}

// The first rows, and a button for more. `state` keeps how many are shown.
export function listing(state, items, row, batch = 50) {
  const list = element("div", {});
  const more = element("button", {}, "Show more");
  const extend = (length) => {
    list.append(...items.slice(list.children.length, length).map(row));
    more.hidden = list.children.length >= items.length;
  };
  more.onclick = () => {
    const first = list.children.length;
    remember(state, "rows", first + batch);
    extend(first + batch);
    list.children[first].querySelector("a")?.focus();
  };
  extend(Number(state.get("rows")) || batch);
  return [list, more];
}

export function searchBox(label, state, onChange) {
  const input = element("input", { id: "search", type: "search", value: state.get("q") ?? "" });
  input.oninput = () => {
    remember(state, "q", input.value);
    onChange();
  };
  return element("label", {}, label, input);
}

// Quotes, and spaces after commas, are as a user likes.
const bare = (text) => text.toLowerCase().replace(/["'`‘’“”]/g, "").replace(/,\s*/g, ",");

// Whether texts hold every word of the search. A pasted pytest node id counts as its last part,
// and a test file as its name.
export function matcher(state) {
  const words = bare(state.get("q") ?? "").split(/\s+/);
  const wanted = words.map((word) => word.replace(/^\S*\.py::(?=.)|^\S*\/(?=\w+\.py$)/, ""));
  const test = (quantifier) => (...texts) => {
    const text = bare(texts.flat(3).filter(Boolean).join(" "));
    return wanted[quantifier]((word) => text.includes(word));
  };
  return Object.assign(test("every"), { some: test("some") });
}

// The search word for the cases that stand for an area in the overview.
export const areaWord = (area) => area && `overview:${area.replaceAll(" ", "-")}`;

export const namesOf = (name, about) => [name, about?.ids, about?.tests, areaWord(about?.area)];

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const commitName = (commit) => commit.tags[0] ?? commit.hash.slice(0, 8);

// The commits of a line's machine and environment, of any branch, newest first.
export async function commitsOf(index) {
  const listed = await load(`commits-${index}`);
  return { ...listed, commits: listed.commits.map(([hash, date, subject, tags, order]) => ({ hash, date, subject, tags, order })) };
}

export function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const pair of Object.entries(attributes)) node.setAttribute(...pair);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const faint = (...children) => element("p", { className: "faint" }, ...children);

export const day = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 10);

const UNITS = {
  seconds: [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]],
  bytes: [[1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]],
};

export function amount(value, unit, digits = 3) {
  const scales = Object.hasOwn(UNITS, unit) ? UNITS[unit] : [[1, ["unit", "count"].includes(unit) ? "" : unit]];
  const rounded = Number(value.toPrecision(digits));
  const [size, name] = scales.find(([least]) => Math.abs(rounded) >= least) ?? scales.at(-1);
  const number = (rounded / size).toLocaleString("en", { maximumSignificantDigits: digits });
  return `${number} ${name ?? ""}`.trim();
}

export const percent = (ratio) =>
  `${ratio >= 1 ? "+" : "−"}${(Math.abs(ratio - 1) * 100).toFixed(1)}%`;

export function projectLink(site, path, text) {
  const known = /^https?:/.test(site.project_url);
  return known ? element("a", { href: `${site.project_url.replace(/\/$/, "")}/${path}` }, text) : text;
}

export const address = (view, state) => `#${view}?${new URLSearchParams(state)}`;

// One case: a size, its name linked to its page, a line of detail, and perhaps a small chart.
// Its page then reads the commit `at`.
export function caseRow(line, name, { size, tone, detail, chart, step, at }) {
  const href = address("case", { name, line: line.name, ...(at && { at: at.slice(0, 12) }) });
  const label = element("a", { className: "name", href }, name);
  return element(
    "div",
    { className: "row" },
    element("span", { className: `size ${tone}` }, size),
    element("div", {}, label, faint(detail)),
    chart?.length > 1 && smallChart(chart, step),
  );
}

function smallChart(values, marked) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  // At least a tenth of the value from top to bottom, so that noise looks like noise.
  const span = Math.max(high - low, Math.abs(high) / 10) || 1;
  const points = values.map((value, index) => [
    4 + (102 * index) / (values.length - 1),
    16 - (24 * (value - (low + high) / 2)) / span,
  ]);
  const chart = shape("svg", { viewBox: "0 0 110 32", "aria-hidden": true });
  const [cx, cy] = points.at(marked ?? -1);
  chart.append(shape("polyline", { points: points.join(" ") }), shape("circle", { cx, cy, r: 2.5 }));
  return chart;
}

export function chooser(label, options, chosen, onChange) {
  const choices = options.map(([value, text]) => element("option", { value }, text));
  const id = label.replaceAll(" ", "-");
  const select = element("select", { id, ariaLabel: label, onchange: () => onChange(select.value) }, choices);
  select.value = chosen;
  return element("label", {}, label, select);
}

// A line's place changes from one publication to the next, so addresses hold its name.
export function chosenLine(site, state, usual = 0) {
  const names = site.lines.map((line) => line.name);
  const place = state.has("line") ? names.indexOf(state.get("line")) : usual;
  const index = Math.max(place, 0);
  const go = (line) => {
    state.set("line", line);
    location.hash = `${shownView()}?${state}`;
  };
  const missing = `There are no results for ${state.get("line")}. These are of ${names[0]}.`;
  return {
    index,
    line: site.lines[index],
    control: chooser("Results of", names.map((name) => [name, name]), names[index], go),
    warning: place < 0 && element("p", { className: "failed", role: "alert" }, missing),
  };
}

export const controls = (...children) => element("div", { className: "controls" }, ...children);

// What the views are made of. Strings only ever become text nodes, never markup.

export function element(tag, attributes, ...children) {
  const node = Object.assign(document.createElement(tag), attributes);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export async function load(name) {
  const response = await fetch(`entry/${name}.json`, { cache: "no-cache" });
  if (!response.ok) throw new Error(`entry/${name}.json could not be loaded (${response.status}).`);
  return response.json();
}

export const faint = (...children) => element("p", { className: "faint" }, ...children);

export const day = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 10);

const UNITS = {
  seconds: [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]],
  bytes: [[1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]],
};

export function amount(value, unit) {
  const scales = Object.hasOwn(UNITS, unit) ? UNITS[unit] : [[1, unit === "unit" ? "" : unit]];
  const [size, name] = scales.find(([least]) => Math.abs(value) >= least) ?? scales.at(-1);
  return `${Number((value / size).toPrecision(3))} ${name ?? ""}`.trim();
}

export const percent = (ratio) =>
  `${ratio >= 1 ? "+" : "−"}${(Math.abs(ratio - 1) * 100).toFixed(1)}%`;

export function lineName(line) {
  const variables = Object.entries(line.variables).map((pair) => pair.join("="));
  const parts = [line.machine, line.branch, line.torch && `torch ${line.torch}`, ...variables];
  return [...parts, !line.paired && "raw"].filter(Boolean).join(" · ");
}

export function projectLink(site, path, text) {
  const known = /^https?:/.test(site.project_url);
  return known ? element("a", { href: `${site.project_url.replace(/\/$/, "")}/${path}` }, text) : text;
}

// One case: a size, its name linked to its chart, a line of detail, and perhaps a small chart.
export function caseRow(site, line, name, { size, tone, detail, chart, step }) {
  const about = site.cases[name];
  const query = [line.query, about.query].filter(Boolean).join("&");
  const href = `charts.html#${encodeURIComponent(about.chart)}?${query}`;
  const label = line.query ? element("a", { className: "name", href }, name) : name;
  return element(
    "div",
    { className: "row" },
    element("span", { className: `size ${tone}` }, size),
    element("div", {}, label, faint(detail)),
    chart?.length > 1 && smallChart(chart, step),
  );
}

function smallChart(values, marked) {
  const shape = (tag, attributes) => {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const pair of Object.entries(attributes)) node.setAttribute(...pair);
    return node;
  };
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
  const select = element("select", { ariaLabel: label, onchange: () => onChange(select.value) }, choices);
  select.value = chosen;
  return element("label", {}, label, select);
}

// A line's place changes from one publication to the next, so addresses hold its name.
export function chosenLine(site, state) {
  const names = site.lines.map(lineName);
  const index = state.has("line") ? names.indexOf(state.get("line")) : 0;
  if (index < 0) throw new Error(`There are no results for ${state.get("line")}.`);
  const options = names.map((name) => [name, name]);
  const view = location.hash.slice(1).split("?")[0];
  const go = (line) => (location.hash = `${view}?${new URLSearchParams({ line })}`);
  return { index, line: site.lines[index], control: chooser("Results of", options, names[index], go) };
}

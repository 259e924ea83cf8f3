"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const differential = data.sides.length > 1;
// The seconds of one call that a sample stands for, on each side.
const weights = data.sides.map((side) => side.seconds / side.ticks);
const COLOURS = {
  place: "#e4e4e4",
  function: "#f2b866",
  otherPython: "#f6e2b8",
  line: "#f4f1de",
  operation: "#9fd8b4",
  waiting: "#d5dbe3",
  found: "#e39cf0",
};
// A difference is coloured when it exceeds so many standard errors.
const ERRORS = 3;
// How far the time of a call, which scales a profile, may be off.
const TIME_ERROR = 0.01;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function duration(seconds) {
  const [size, unit] = seconds >= 1 ? [1, "s"] : seconds >= 1e-3 ? [1e-3, "ms"] : [1e-6, "μs"];
  return `${Number((seconds / size).toPrecision(3))} ${unit}`;
}

const percent = (seconds) => `${((100 * seconds) / data.sides[0].seconds).toFixed(1)}%`;

// A box is as wide as the larger side, so that code which is gone shows too.
function boxOf(node, hideWaiting, inMain = false) {
  inMain ||= node.kind === "place" && node.name === "main thread";
  const children = Object.values(node.children)
    .filter((child) => !(hideWaiting && child.kind === "waiting"))
    .map((child) => boxOf(child, hideWaiting, inMain))
    .filter((child) => child.value > 0);
  const ticks = node.own.map((own, side) => children.reduce((n, c) => n + c.ticks[side], own));
  const own = Math.max(...node.own.map((count, side) => count * weights[side]));
  const value = children.reduce((sum, child) => sum + child.value, own);
  const name = node.code ? `[${node.code}] ${node.name}` : node.name;
  return { name, file: node.file, kind: node.kind, inMain, ticks, value, children };
}

function label({ data: box }) {
  const [old, now] = box.ticks.map((ticks, side) => ticks * weights[side]);
  const name = box.file ? `${box.name}, in ${box.file}` : box.name;
  if (!differential) return `${name}: ${duration(old)}, ${percent(old)} of a call`;
  const change = `${now < old ? "saves" : "adds"} ${percent(Math.abs(now - old))} of base's time`;
  const verdict = stands(box) ? change : "within noise";
  return `${name}: ${duration(old)} to ${duration(now)}, ${verdict}`;
}

// The change as a share of the larger side; 0 where sampling alone could give it.
function stands(box) {
  const [old, now] = box.ticks.map((ticks, side) => ticks * weights[side]);
  const variances = box.ticks.map((ticks, side) => {
    const share = box.inMain ? ticks / data.sides[side].ticks : 0;
    return (ticks * (1 - share) + 1 + (TIME_ERROR * ticks) ** 2) * weights[side] ** 2;
  });
  const real = Math.abs(now - old) > ERRORS * Math.sqrt(variances[0] + variances[1]);
  return real ? (now - old) / Math.max(old, now) : 0;
}

function colour({ data: box, highlight }) {
  if (highlight) return COLOURS.found;
  if (differential) {
    const change = stands(box);
    if (change) return `hsl(${change > 0 ? 4 : 212} 90% ${88 - 26 * Math.abs(change)}%)`;
    return box.kind === "waiting" ? COLOURS.waiting : COLOURS.place;
  }
  const foreign = box.kind === "function" && !/^(torchrl|tensordict)\//.test(box.file);
  return COLOURS[foreign ? "otherPython" : box.kind];
}

function drawLegend() {
  const keys = differential
    ? { Slower: "hsl(4 90% 70%)", Faster: "hsl(212 90% 70%)", "Within noise": COLOURS.place }
    : {
        "TorchRL and tensordict": COLOURS.function,
        "Other Python": COLOURS.otherPython,
        "Calling line": COLOURS.line,
        "Tensor operation or native code": COLOURS.operation,
      };
  for (const [text, background] of Object.entries({ ...keys, Waiting: COLOURS.waiting })) {
    byId("legend").append(element("span", { className: "key", style: `background:${background}` }, text), " ");
  }
  byId("legend").append(differential ? "Changed functions are marked [edited], [new] or [gone]. " : "");
  byId("legend").append("Callers are above. Threads and workers add up.");
}

function drawTimelines() {
  if (!data.sides.some((side) => side.lanes.length > 1)) return;
  byId("timelines").hidden = false;
  data.sides.forEach((side, number) => {
    if (differential) byId("timelines").append(element("h3", {}, number ? "Head" : "Base"));
    for (const lane of side.lanes) {
      const waited = lane.runs.reduce((sum, [ticks, waits]) => sum + (waits ? ticks : 0), 0);
      const summary = `${lane.name} waits ${Math.round((100 * waited) / side.ticks)}%`;
      const size = { viewBox: `0 0 ${side.ticks} 1`, preserveAspectRatio: "none" };
      const picture = shape("svg", { ...size, role: "img", "aria-label": summary });
      let x = 0;
      for (const [width, waits, name] of lane.runs) {
        const state = waits ? "waiting" : "working";
        const title = shape("title", {}, name ? `${state} in ${name}` : state);
        if (waits !== null) picture.append(shape("rect", { x, width, height: 1, class: state }, title));
        x += width;
      }
      const heading = element("span", { title: summary }, summary);
      byId("timelines").append(element("div", { className: "lane" }, heading, picture));
    }
  });
}

const matches = (box, term) => `${box.name} ${box.file}`.toLowerCase().includes(term.toLowerCase());

function matchingTicks(box, term) {
  if (matches(box, term)) return box.ticks.at(-1);
  return box.children.reduce((sum, child) => sum + matchingTicks(child, term), 0);
}

let chart, tree;

function drawGraph() {
  tree = boxOf(data.tree, byId("hide-waiting").checked);
  chart = flamegraph
    .default()
    .width(byId("graph").clientWidth)
    .inverted(true)
    .selfValue(false)
    .sort(true)
    .minFrameSize(1)
    .transitionDuration(0)
    .resetHeightOnZoom(true)
    .setLabelHandler(label)
    .setColorMapper(colour)
    .setDetailsHandler((text) => text && (byId("details").textContent = text))
    .setSearchHandler(() => {})
    .setSearchMatch((node, term) => term !== "" && matches(node.data, term));
  byId("graph").replaceChildren();
  d3.select("#graph").datum(tree).call(chart);
  search();
}

function search() {
  const term = byId("search").value.trim();
  chart.search(term);
  const share = matchingTicks(tree, term) / data.sides.at(-1).ticks;
  const found = `${(100 * share).toFixed(1)}% of a call${differential ? " on head" : ""}`;
  byId("found").textContent = term && (share ? found : "No sample matches");
}

document.title = document.querySelector("h1").textContent = data.title;
byId("about").textContent = data.about;
byId("lines").textContent = data.lines.join("\n");
drawTimelines();
if (globalThis.flamegraph) {
  drawLegend();
  drawGraph();
  byId("search").oninput = search;
  byId("hide-waiting").onchange = drawGraph;
  byId("reset").onclick = () => chart.resetZoom();
  addEventListener("resize", drawGraph);
} else {
  byId("controls").remove();
  byId("details").textContent =
    "npm could not supply the flame graph's library. Install Node.js and run the command again.";
}

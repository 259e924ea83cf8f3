"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const differential = data.sides.length > 1;
// The seconds of one call that a sample stands for, on each side.
const weights = data.sides.map((side) => side.seconds / side.ticks);
const ROW_PIXELS = matchMedia("(pointer: coarse)").matches ? 28 : 18;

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
const fullName = (node) => (node.code ? `[${node.code}] ${node.name}` : node.name);

// A box is as wide as the larger side, so that code which is gone shows too.
function boxOf(node, hideWaiting) {
  const children = Object.values(node.children)
    .filter((child) => !(hideWaiting && child.kind === "waiting"))
    .map((child) => boxOf(child, hideWaiting))
    .filter((child) => child.value > 0);
  const own = Math.max(...node.own.map((count, side) => count * weights[side]));
  const value = children.reduce((sum, child) => sum + child.value, own);
  return { name: fullName(node), node, value, children };
}

function label({ data: { name, node } }) {
  const [old, now] = node.ticks.map((ticks, side) => ticks * weights[side]);
  const title = node.file ? `${name}, in ${node.file}` : name;
  if (!differential) return `${title}: ${duration(old)}, ${percent(old)} of a call`;
  const parts = [`${title}: ${duration(old)} to ${duration(now)}`];
  if (node.change) parts.push(`, ${now < old ? "saves" : "adds"} ${percent(Math.abs(now - old))} of base's time`);
  else if (!node.cause) parts.push(", within noise");
  if (node.cause) parts.push(`. Over all its boxes, its own code ${node.cause}`);
  return parts.join("");
}

function tone({ data: { node }, highlight }) {
  if (highlight) return "found";
  if (node.change) return node.change > 0 ? "slower" : "faster";
  if (differential) return node.kind === "waiting" ? "waiting" : "place";
  return node.kind === "function" && !/^(torchrl|tensordict)\//.test(node.file) ? "library" : node.kind;
}

function drawLegend() {
  const keys = differential
    ? { slower: "Slower", faster: "Faster", place: "Within noise" }
    : {
        function: "TorchRL and tensordict",
        library: "Other Python",
        line: "Calling line",
        operation: "Tensor operation or native code",
      };
  for (const [name, text] of Object.entries({ ...keys, waiting: "Waiting" })) {
    const key = element("span", { className: "key" }, text);
    key.dataset.tone = name;
    byId("legend").append(key, " ");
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
        if (waits !== null) picture.append(shape("rect", { x, width, height: 1, "data-tone": state }, title));
        x += width;
      }
      const heading = element("span", {}, summary);
      byId("timelines").append(element("div", { className: "lane" }, heading, picture));
    }
  });
}

// The table has `aten.where.self` and `file.py:12`, where a box has `aten::where_self` and `file.py`.
const spelled = (text) =>
  text
    .toLowerCase()
    .replace(/^aten\.(\w+)\.default$/, "aten::$1")
    .replace(/^aten\.(\w+)\./, "aten::$1_")
    .replace(/^aten\./, "aten::")
    .replace(/\.py:\d+$/, ".py");
const holds = (text, term) => spelled(text).includes(spelled(term));
const matches = (node, term) => holds(`${fullName(node)} ${node.file}`, term);

function matchingTicks(node, term, side) {
  if (matches(node, term)) return node.ticks[side];
  return Object.values(node.children).reduce((sum, child) => sum + matchingTicks(child, term, side), 0);
}

function findings(term) {
  const shares = data.sides.map((side, number) => matchingTicks(data.tree, term, number) / side.ticks);
  const [old, now] = shares.map((share) => `${(100 * share).toFixed(1)}%`);
  if (shares.some(Boolean)) return differential ? `${old} of a call on base, ${now} on head` : `${old} of a call`;
  const counted = data.calls.filter(([name]) => holds(name, term));
  if (!counted.length) return "No sample matches";
  const [before, after] = [1, 2].map((side) => Number(counted.reduce((sum, row) => sum + row[side], 0).toFixed(2)));
  return `Calls: ${before} on base, ${after} on head. It is too short to sample, or lies within another box`;
}

let chart, zoomed;
const boxes = () => d3.selectAll("#graph g.frame");
const describe = (box) => (byId("details").textContent = label(box));

// The library has neither themes nor keys. One box at a time is a stop for Tab.
function decorate(stop = boxes().filter(":focus").data()[0]) {
  if (!boxes().data().includes(stop)) stop = d3.select("#graph").datum();
  return boxes()
    .attr("data-tone", tone)
    .style("--strength", (box) => `${Math.round(45 + 55 * Math.abs(box.data.node.change))}%`)
    .attr("role", "button")
    .attr("aria-label", label)
    .attr("tabindex", (box) => (box === stop ? 0 : -1))
    .on("focus", (_, box) => describe(box))
    .on("pointermove", (event, box) => event.pointerType === "mouse" && describe(box))
    .on("keydown", onKey)
    .filter((box) => box === stop);
}

function onKey(event, box) {
  const shown = boxes().data();
  const row = shown.filter((other) => other.depth === box.depth).sort((a, b) => a.x0 - b.x0);
  const below = shown.filter((other) => other.parent === box).sort((a, b) => b.value - a.value);
  const place = row.indexOf(box);
  const targets = { ArrowUp: box.parent, ArrowDown: below[0], ArrowLeft: row[place - 1], ArrowRight: row[place + 1] };
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "Enter" || event.key === " ") chart.zoomTo(box);
  else if (event.key === "Escape") chart.resetZoom();
  else if (!(event.key in targets)) return;
  event.preventDefault();
  decorate(targets[event.key] ?? box).node().focus();
}

function drawGraph() {
  chart = flamegraph
    .default()
    .width(byId("graph").clientWidth)
    .cellHeight(ROW_PIXELS)
    .inverted(true)
    .selfValue(false)
    .sort(true)
    .minFrameSize(1)
    .transitionDuration(0)
    .resetHeightOnZoom(true)
    .setLabelHandler(label)
    .setDetailsHandler(() => {})
    .setSearchHandler(() => {})
    .setSearchMatch((box, term) => term !== "" && matches(box.data.node, term))
    .onClick((box) => {
      zoomed = box.data.node;
      decorate(box);
      describe(box);
    });
  byId("graph").replaceChildren();
  const graph = d3.select("#graph").datum(boxOf(data.tree, byId("hide-waiting").checked)).call(chart);
  const kept = graph.datum().find((box) => box.data.node === zoomed);
  if (kept) chart.zoomTo(kept);
  search();
}

function search() {
  const term = byId("search").value.trim();
  chart.search(term);
  decorate();
  byId("found").textContent = term && findings(term);
}

function resize() {
  chart.width(byId("graph").clientWidth).update();
  decorate();
}

document.title = document.querySelector("h1").textContent = data.title;
byId("about").textContent = data.about;
byId("lines").textContent = data.lines.join("\n");
drawTimelines();
if (globalThis.flamegraph) {
  byId("graph").style.setProperty("--row", `${ROW_PIXELS}px`);
  drawLegend();
  drawGraph();
  byId("search").oninput = search;
  byId("hide-waiting").onchange = drawGraph;
  byId("reset").onclick = () => chart.resetZoom();
  addEventListener("resize", resize);
} else {
  byId("controls").remove();
  byId("details").textContent =
    "npm could not supply the flame graph's library. Install Node.js and run the command again.";
}

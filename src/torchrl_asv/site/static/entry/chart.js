// A series on uPlot. The reading below it follows the pointer, until a click or a key holds a point.
import { amount, day, element, faint } from "./parts.js";

const HEIGHT = 280;
const LIBRARY = "libraries/uplot/dist/uPlot";
const MOVES = { ArrowLeft: -1, ArrowRight: 1, PageUp: -20, PageDown: 20, Home: -Infinity, End: Infinity };
const darkMode = matchMedia("(prefers-color-scheme: dark)");
let library;

function loadLibrary() {
  const add = (tag, attributes) =>
    new Promise((onload, onerror) => document.head.append(element(tag, { ...attributes, onload, onerror })));
  library ??= Promise.all([
    add("script", { src: `${LIBRARY}.iife.min.js` }),
    add("link", { rel: "stylesheet", href: `${LIBRARY}.min.css` }),
  ]);
  return library;
}

// `commits` are oldest first, and a point's `x` is its place among them. `held` has the index of
// the point to hold at first, or -1, and hears of each other one.
export async function chart({ points, commits, shifts, unit, describe, held }) {
  try {
    await loadLibrary();
  } catch {
    library = null;
    return faint("The chart's library could not be loaded. The table has the same values.");
  }
  const frame = element("div", { className: "chart", tabIndex: 0, role: "slider", ariaLabel: "Chart: the commit to read" });
  Object.assign(frame, { ariaValueMin: 0, ariaValueMax: points.length - 1 });
  const reading = element("div", { className: "reading" });
  const marker = element("div", { className: "marker" });
  const reset = element("button", { hidden: true }, "Reset zoom");
  const newest = points.findIndex((point) => point.hash === shifts.at(-1)?.commit.hash);
  let holding = held.index >= 0;
  let chosen = [held.index, newest, points.length - 1].find((index) => index >= 0);
  const inView = (plot, x) => x >= plot.scales.x.min && x <= plot.scales.x.max;
  const place = (plot) => {
    const { x, value } = points[chosen];
    marker.hidden = !inView(plot, x);
    marker.classList.toggle("held", holding);
    marker.style.left = `${plot.valToPos(x, "x")}px`;
    marker.style.top = `${value === null ? 7 : plot.valToPos(value, "y")}px`;
    reset.hidden = inView(plot, points[0].x) && inView(plot, points.at(-1).x);
  };
  const read = (index) => {
    chosen = index;
    reading.replaceChildren(...describe(points[index]).filter(Boolean));
    Object.assign(frame, { ariaValueNow: index, ariaValueText: reading.textContent });
  };
  const follow = (plot) => {
    if (holding || plot.cursor.idx == null) return;
    read(plot.cursor.idx);
    place(plot);
  };
  const references = [...new Set(points.filter((point) => point.value !== null).map((point) => point.reference))];
  const values = references.map((reference) => points.map((p) => (p.reference === reference ? p.value : null)));
  const bound = (name) => points.map((point) => point[name] ?? point.value);
  const data = [points.map((point) => point.x), bound("high"), bound("low"), ...values];
  const hooks = { drawAxes: [(plot) => mark(plot, commits, shifts)], draw: [place], setCursor: [follow] };
  const plot = new uPlot({ ...options(references, commits, unit), hooks }, data, frame);
  plot.over.append(marker);
  const hold = (index, holds = true) => {
    holding = holds;
    if (!inView(plot, points[index].x)) plot.setData(data);
    read(index);
    place(plot);
    held.onChange(holding ? points[index] : null);
  };
  frame.onkeydown = (event) => {
    if (event.key === "Escape") hold(chosen, false);
    if (!Object.hasOwn(MOVES, event.key) || event.altKey) return;
    event.preventDefault();
    hold(Math.max(0, Math.min(points.length - 1, chosen + MOVES[event.key])));
  };
  plot.over.addEventListener("click", (event) => {
    const index = plot.posToIdx(event.clientX - plot.over.getBoundingClientRect().left);
    hold(index, !(holding && index === chosen));
  });
  reset.onclick = () => {
    plot.setData(data);
    frame.focus();
  };
  new ResizeObserver(() => frame.clientWidth && plot.setSize({ width: frame.clientWidth, height: HEIGHT })).observe(frame);
  darkMode.onchange = () => plot.redraw(false, true);
  read(chosen);
  const legend =
    "Shaded: the 99% interval. Red and green: steps and drifts. Dashed: releases. " +
    "A click or an arrow key holds a point, and a second click or Escape lets it go. Drag to zoom.";
  return element("div", {}, frame, reading, element("div", { className: "chart-foot" }, faint(legend), reset));
}

function colour(name) {
  const probe = document.body.appendChild(element("span", {}));
  probe.style.color = `var(--${name})`;
  const found = getComputedStyle(probe).color;
  probe.remove();
  return found;
}

// Colours are functions, so that each drawing has those of the present scheme.
function options(references, commits, unit) {
  const [ink, rule, link] = ["faint", "rule", "link"].map((name) => () => colour(name));
  const axis = { stroke: ink, grid: { stroke: rule, width: 1 }, ticks: { stroke: rule, width: 1 } };
  const hidden = { stroke: "transparent", points: { show: false } };
  // At least a tenth of the value from top to bottom, so that noise looks like noise.
  const range = (_, low, high) => {
    const margin = Math.max((high - low) / 10, Math.abs(high) / 20 - (high - low) / 2) || 1;
    return [low < 0 ? low - margin : Math.max(0, low - margin), high + margin];
  };
  return {
    width: 300,
    height: HEIGHT,
    padding: [16, 40, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false } },
    scales: { x: { time: false, range: (_, low, high) => [low - 0.5, high + 0.5] }, y: { range } },
    series: [{}, hidden, hidden, ...references.map(() => ({ stroke: link, width: 1.5, points: { size: 5, stroke: link, fill: link } }))],
    bands: [{ series: [1, 2], fill: () => link().replace("rgb(", "rgba(").replace(")", ", 0.18)") }],
    axes: [
      { ...axis, space: 90, incrs: [1, 2, 5].flatMap((n) => [1, 10, 100, 1e3, 1e4].map((m) => n * m)).sort((a, b) => a - b),
        values: (_, ticks) => ticks.map((x) => (commits[x] ? day(commits[x].date) : "")) },
      { ...axis, size: 70, values: (_, ticks) => ticks.map((value) => amount(value, unit, 4)) },
    ],
  };
}

function mark(plot, commits, shifts) {
  const ink = colour("faint");
  const { ctx, bbox } = plot;
  const across = (x) => Math.max(bbox.left, Math.min(bbox.left + bbox.width, plot.valToPos(x, "x", true)));
  const place = (commit) => commits.findIndex((known) => known.hash === commit.hash);
  ctx.save();
  ctx.globalAlpha = darkMode.matches ? 0.4 : 0.25;
  for (const shift of shifts) {
    const [first, last] = [place(shift.since), place(shift.commit)];
    if (last < plot.scales.x.min || first > plot.scales.x.max) continue;
    const [from, to] = [across(first), across(last)];
    ctx.fillStyle = colour(shift.worse ? "worse" : "better");
    ctx.fillRect(from, bbox.top, Math.max(to - from, 3 * devicePixelRatio), bbox.height);
  }
  Object.assign(ctx, { globalAlpha: 1, strokeStyle: ink, fillStyle: ink, lineWidth: 1, textAlign: "center", textBaseline: "bottom" });
  ctx.setLineDash([4, 4]);
  let free = 0;
  commits.forEach(({ tags }, x) => {
    if (!tags.length || x < plot.scales.x.min || x > plot.scales.x.max) return;
    const [middle, half] = [across(x), ctx.measureText(tags[0]).width / 2];
    ctx.stroke(new Path2D(`M${middle} ${bbox.top}v${bbox.height}`));
    if (middle - half < free) return;
    ctx.fillText(tags[0], middle, bbox.top);
    free = middle + half + 4;
  });
  ctx.restore();
}

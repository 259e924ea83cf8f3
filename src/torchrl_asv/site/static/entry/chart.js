// A series on uPlot. The reading below it follows the pointer, until a click or a key holds a point.
import { amount, day, element, faint } from "./parts.js";

const HEIGHT = 280;
const LIBRARY = "libraries/uplot/dist/uPlot";
const MOVES = { ArrowLeft: -1, ArrowRight: 1, PageUp: -20, PageDown: 20, Home: -Infinity, End: Infinity };
const ZOOMS = { "+": 0.5, "=": 0.5, "-": 2 };
const FEWEST_SHOWN = 3;
const WHOLE_STEPS = [...Array(15).keys()].flatMap((power) => [1, 2, 5].map((digit) => digit * 10 ** power));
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
export async function chart({ points, commits, shifts, borders, unit, describe, held }) {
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
  const closer = element("button", { hidden: points.length <= FEWEST_SHOWN }, "Zoom in");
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
  const hooks = { drawAxes: [(plot) => mark(plot, commits, shifts, borders)], draw: [place], setCursor: [follow] };
  const plot = new uPlot({ ...options(references, commits, unit, points.every(({ value }) => Number.isInteger(value ?? 0))), hooks }, data, frame);
  plot.over.append(marker);
  const hold = (index, holds = true) => {
    holding = holds;
    if (!inView(plot, points[index].x)) plot.setData(data);
    read(index);
    place(plot);
    held.onChange(holding ? points[index] : null);
  };
  // Around the point that is being read.
  const zoom = (factor) => {
    const [least, most] = [points[0].x, points.at(-1).x];
    const shown = plot.scales.x.max - plot.scales.x.min - 1;
    const width = Math.min(most - least, Math.max(FEWEST_SHOWN - 1, Math.round(shown * factor)));
    const min = Math.max(least, Math.min(most - width, points[chosen].x - Math.round(width / 2)));
    plot.setScale("x", { min: min - 0.5, max: min + width + 0.5 });
  };
  closer.onclick = () => zoom(ZOOMS["+"]);
  frame.onkeydown = (event) => {
    if (Object.hasOwn(ZOOMS, event.key) && !event.ctrlKey && !event.metaKey) zoom(ZOOMS[event.key]);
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
    "A click or an arrow key holds a point, and a second click or Escape lets it go. Drag, or press + and −, to zoom.";
  return element("div", {}, frame, reading, element("div", { className: "chart-foot" }, faint(legend), closer, reset));
}

function colour(name) {
  const probe = document.body.appendChild(element("span", {}));
  probe.style.color = `var(--${name})`;
  const found = getComputedStyle(probe).color;
  probe.remove();
  return found;
}

// Colours are functions, so that each drawing has those of the present scheme.
function options(references, commits, unit, integers) {
  const [ink, rule, link] = ["faint", "rule", "link"].map((name) => () => colour(name));
  const axis = { stroke: ink, grid: { stroke: rule, width: 1 }, ticks: { stroke: rule, width: 1 } };
  const counted = integers && unit !== "seconds";
  const hidden = { stroke: "transparent", points: { show: false } };
  // At least a tenth of the value from top to bottom, so that noise looks like noise.
  const range = (_, low, high) => {
    const margin = Math.max((high - low) / 10, Math.abs(high) / 20 - (high - low) / 2, counted ? 1 : 0) || 1;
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
      { ...axis, space: 90, incrs: WHOLE_STEPS, values: (_, ticks) => ticks.map((x) => (commits[x] ? day(commits[x].date) : "")) },
      { ...axis, ...(counted && { incrs: WHOLE_STEPS }), size: 70, values: (_, ticks) => ticks.map((value) => amount(value, unit, 4)) },
    ],
  };
}

function mark(plot, commits, shifts, borders) {
  const ink = colour("faint");
  const { ctx, bbox } = plot;
  const across = (x) => Math.max(bbox.left, Math.min(bbox.left + bbox.width, plot.valToPos(x, "x", true)));
  const place = (line, commit) => commits.findIndex((known) => known.line === line && known.order >= commit.order);
  ctx.save();
  ctx.globalAlpha = darkMode.matches ? 0.4 : 0.25;
  for (const shift of shifts) {
    const [first, last] = [place(shift.line, shift.since), place(shift.line, shift.commit)];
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
  ctx.setLineDash([]);
  Object.assign(ctx, { strokeStyle: colour("warning"), fillStyle: colour("warning"), lineWidth: 2 * devicePixelRatio });
  for (const { x, label } of borders.filter(({ x }) => x >= plot.scales.x.min && x <= plot.scales.x.max)) {
    const late = across(x) > bbox.left + bbox.width / 2;
    ctx.stroke(new Path2D(`M${across(x)} ${bbox.top}v${bbox.height}`));
    ctx.textAlign = late ? "right" : "left";
    ctx.fillText(late ? `${label} → ` : ` → ${label}`, across(x), bbox.top + bbox.height - 2);
  }
  ctx.restore();
}

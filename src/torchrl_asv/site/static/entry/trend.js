// An area's small chart. All areas share one logarithmic scale, so that they compare at a glance.
import { commitName, day, percent, shape } from "./parts.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [290, 112, 36, 267, 4, 96];
const TICKS = [0.1, 0.25, 0.5, 0.75, 0.9, 1.1, 1.25, 1.5, 2, 3, 5, 10];
const LETTER = 6.2;
const LINE_HEIGHT = 13;

export function trendChart(data, { area, points, ratio }) {
  const all = data.areas.flatMap((each) => each.points.flatMap((point) => point.slice(1, 4))).filter(Boolean);
  // At least a tenth each way, so that noise looks like noise.
  const [least, most] = [Math.min(0.9, ...all), Math.max(1.1, ...all)];
  const x = (place) => LEFT + place * (RIGHT - LEFT);
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * Math.log(value / least)) / Math.log(most / least);
  const along = (column) => points.map((point) => [x(point[0]), y(point[column] ?? point[1])]);
  const upright = (place, kind, title) =>
    shape("line", { class: kind, x1: x(place), x2: x(place), y1: TOP, y2: BOTTOM }, shape("title", {}, title));
  const level = (value) => [
    shape("line", { class: value === 1 ? "start" : "grid", x1: LEFT, x2: RIGHT, y1: y(value), y2: y(value) }),
    shape("text", { x: LEFT - 4, y: y(value) + 3.5, "text-anchor": "end" }, value === 1 ? "0" : percent(value).replace(".0", "")),
  ];
  const ticks = [1, ...TICKS.toReversed().filter((value) => value > 1), ...TICKS.filter((value) => value < 1)].filter((value) => value >= least && value <= most);
  const ends = [[1, data.until], [0, data.since]].map(([place, commit]) => [place, commit.tags[0] ?? day(commit.date)]);
  const labels = [...ends, ...data.releases.toReversed()].map(([place, text]) => {
    const half = (text.length * LETTER) / 2;
    return { text, half, middle: Math.min(x(place), WIDTH - half) };
  });
  return shape(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `The time of ${area}: ${percent(ratio)} from ${commitName(data.since)}` },
    data.releases.map(([place, tag]) => upright(place, "grid", tag)),
    apart(ticks, (one, other) => Math.abs(y(one) - y(other)) > LINE_HEIGHT).flatMap(level),
    apart(labels, (one, other) => Math.abs(one.middle - other.middle) > one.half + other.half + 4).map(({ text, middle }) =>
      shape("text", { x: middle, y: HEIGHT - 3, "text-anchor": "middle" }, text),
    ),
    data.borders.map(([place, label]) => upright(place, "border", label)),
    shape("polygon", { class: "band", points: [...along(2), ...along(3).reverse()].join(" ") }),
    shape("polyline", { points: along(1).join(" ") }),
    points
      .filter((point) => point[4])
      .map(([place, value, , , tag]) => shape("circle", { cx: x(place), cy: y(value), r: 3 }, shape("title", {}, `${tag}: ${percent(value)}`))),
  );
}

// Those that keep their distance from the ones before them.
const apart = (items, distant) => items.reduce((kept, item) => (kept.every((other) => distant(item, other)) ? [...kept, item] : kept), []);

// One case: its chart, its steps, and the same values as a table.
import { chart } from "./chart.js";
import { address, amount, chosenLine, commitName, commitsOf, controls, day, element, faint, load, projectLink, remember } from "./parts.js";
import { command, shiftCard } from "./shift.js";

const TABLE_ROWS = 50;

export async function casePage(site, state) {
  const { index, line, control, warning } = chosenLine(site, state);
  const [known, statuses] = await Promise.all([load("cases"), load(`cases-${index}`)]);
  const name = state.get("name");
  if (!Object.hasOwn(known, name)) {
    const search = element("a", { href: address("cases", { q: name ?? "" }) }, "Search the cases");
    return element("p", { role: "alert" }, `There is no case ${name ?? "without a name"}. `, search, ".");
  }
  const about = known[name];
  const top = [element("h2", { className: "name" }, name), about.ids.map((id) => faint(id)), controls(control), warning];
  const stretches = statuses[name].stretches ?? (statuses[name].commit ? [{ line: index }] : []);
  if (!stretches.length) {
    const why = statuses[name].reason ? `: ${statuses[name].reason}` : "";
    return [...top, element("p", {}, `This case has no results on ${line.name}${why}. To measure it:`), command(`${line.run} -b ${about.word}`)];
  }
  const { points, commits, shifts, borders } = await joined(site, about, stretches);
  const show = (value) => amount(value, about.unit, 4);
  const whole = (value) => element("span", { className: "number" }, show(value));
  const interval = (point) => (point.low ? [whole(point.low), " to ", whole(point.high)] : []);
  const environment = (point) => stretches.length > 1 && site.lines[point.line].environment;
  const links = (point) => {
    const before = points[points.indexOf(point) - 1];
    const pair = before && before.hash !== point.hash && { line: line.name, base: before.hash.slice(0, 12), head: point.hash.slice(0, 12) };
    const commit = projectLink(site, `commit/${point.hash}`, commitName(point));
    return pair ? [commit, " · ", element("a", { href: address("compare", pair) }, "Compare")] : [commit];
  };
  const describe = (point) => [
    element("strong", {}, point.reason ?? show(point.value)),
    ...(point.low ? [" (", ...interval(point), ")"] : []),
    environment(point) && ` · ${environment(point)}`,
    ` · ${day(point.date)} · `,
    ...links(point),
    faint(point.subject),
  ];
  const isChosen = (commit) => Boolean(state.get("at")) && commit.hash.startsWith(state.get("at"));
  const card = (shift) => Object.assign(shiftCard(site, shift, "h3"), { className: isChosen(shift.commit) ? "chosen" : "" });
  // The step that the chart holds comes first, right below it.
  const cards = element("div", {});
  const showCards = () => cards.replaceChildren(...shifts.toReversed().sort((a, b) => isChosen(b.commit) - isChosen(a.commit)).map(card));
  const onChange = (point) => {
    remember(state, "at", point?.hash.slice(0, 12));
    showCards();
  };
  showCards();
  const held = { index: points.findIndex(isChosen), onChange };
  const theirs = `charts.html#${encodeURIComponent(about.chart)}?${[line.query, about.query].filter(Boolean).join("&")}`;
  const charted = points.some((point) => point.value !== null);
  const valued = points.filter((point) => point.value !== null);
  const restarted = new Set(valued.map((point) => point.reference)).size > new Set(valued.map((point) => point.line)).size;
  const crossed = stretches.map((stretch) => site.lines[stretch.line].environment).join(" → ");
  const row = (point) => [
    [day(point.date), environment(point) && faint(environment(point))],
    links(point),
    point.reason ? element("span", { className: "reason" }, point.reason) : whole(point.value),
    interval(point),
  ];
  return [
    ...top,
    charted && (await chart({ points, commits, shifts: shifts.filter(({ phrase }) => !phrase), borders, unit: about.unit, describe, held })),
    borders.length > 0 && faint(`The environment changed: ${crossed}. The line breaks at a border, and no jump there is a step of TorchRL's.`),
    restarted && faint("The series has had several references. The line breaks where values do not compare."),
    charted && line.query && about.chart && element("p", {}, element("a", { href: theirs }, "asv's chart of this case")),
    cards,
    table(state, points.toReversed(), row),
  ];
}

// The case's stretches, one after another. A point's `x` is its place among the `commits`.
async function joined(site, about, stretches) {
  const loading = stretches.map(({ line }) => Promise.all([load(`series-${line}/${about.file}`), commitsOf(line)]));
  const found = { points: [], commits: [], shifts: [], borders: [] };
  for (const [number, [series, { commits }]] of (await Promise.all(loading)).entries()) {
    const { line, orders: [first, last] = [-Infinity, Infinity] } = stretches[number];
    const rows = series.points.filter(([place]) => commits[place].order >= first && commits[place].order <= last);
    const [start, oldest] = [found.commits.length, rows[0][0]];
    if (start) found.borders.push({ x: start - 0.5, label: site.lines[line].environment });
    found.commits.push(...commits.slice(rows.at(-1)[0], oldest + 1).reverse().map((commit) => ({ ...commit, line })));
    for (const [place, value, more, reference] of rows) {
      const x = start + oldest - place;
      const rest = value === null ? { reason: more } : more && { low: value / Math.exp(more), high: value * Math.exp(more) };
      found.points.push({ ...found.commits[x], x, value, reference: `${line} ${reference}`, ...rest });
    }
    // A measure's step may start before the case's first value.
    const own = ({ commit, phrase }) => commit.order >= first + (phrase ? 0 : 1) && commit.order <= last;
    found.shifts.push(...series.shifts.filter(own).sort((one, other) => one.commit.order - other.commit.order));
  }
  return found;
}

function table(state, points, row) {
  const cells = (tag, texts) => element("tr", {}, texts.map((text) => element(tag, {}, text)));
  const body = element("tbody", {});
  const more = element("button", {}, "Older values");
  const extend = (length) => {
    body.append(...points.slice(body.children.length, length).map((point) => cells("td", row(point))));
    more.hidden = body.children.length >= points.length;
  };
  more.onclick = () => {
    const first = body.children.length;
    remember(state, "rows", first + 4 * TABLE_ROWS);
    extend(first + 4 * TABLE_ROWS);
    body.children[first].querySelector("a")?.focus();
  };
  extend(Number(state.get("rows")) || TABLE_ROWS);
  const head = element("thead", {}, cells("th", ["Date", "Commit", "Value", "99% interval"]));
  return [element("table", {}, element("caption", {}, "Measured values, newest first"), head, body), more];
}

// One case: its chart, its steps, and the same values as a table.
import { chart } from "./chart.js";
import { address, amount, chosenLine, controls, day, element, faint, load, projectLink, remember } from "./parts.js";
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
  if (!statuses[name].commit) {
    const why = statuses[name].reason ? `: ${statuses[name].reason}` : "";
    return [...top, element("p", {}, `This case has no results on ${line.name}${why}. To measure it:`), command(`${line.run} -b ${about.word}`)];
  }
  const [series, listed] = await Promise.all([load(`series-${index}/${about.file}`), load(`commits-${index}`)]);
  const commits = listed.commits.map(([hash, date, subject, tags]) => ({ hash, date, subject, tags }));
  const points = series.points.map(([place, value, more, reference]) => ({
    ...commits[place],
    x: commits.length - 1 - place,
    value,
    reference,
    ...(value === null ? { reason: more } : more && { low: value / Math.exp(more), high: value * Math.exp(more) }),
  }));
  const show = (value) => amount(value, about.unit, 4);
  const interval = (point) => (point.low ? `${show(point.low)} to ${show(point.high)}` : "");
  const links = (point) => {
    const before = points[points.indexOf(point) - 1];
    const pair = before && { line: line.name, base: before.hash.slice(0, 12), head: point.hash.slice(0, 12) };
    const commit = projectLink(site, `commit/${point.hash}`, point.tags[0] ?? point.hash.slice(0, 8));
    return pair ? [commit, " · ", element("a", { href: address("compare", pair) }, "Compare")] : [commit];
  };
  const describe = (point) => [
    element("strong", {}, point.reason ?? show(point.value)),
    point.low && ` (${interval(point)})`,
    ` · ${day(point.date)} · `,
    ...links(point),
    faint(point.subject),
  ];
  const isChosen = (commit) => Boolean(state.get("at")) && commit.hash.startsWith(state.get("at"));
  const card = (shift) => Object.assign(shiftCard(site, shift, "h3"), { className: isChosen(shift.commit) ? "chosen" : "" });
  const held = { index: points.findIndex(isChosen), onChange: (point) => remember(state, "at", point?.hash.slice(0, 12)) };
  const theirs = `charts.html#${encodeURIComponent(about.chart)}?${[line.query, about.query].filter(Boolean).join("&")}`;
  const charted = points.some((point) => point.value !== null);
  const restarted = new Set(points.filter((point) => point.value !== null).map((point) => point.reference)).size > 1;
  const row = (point) => [day(point.date), links(point), point.reason ?? show(point.value), interval(point)];
  return [
    ...top,
    charted && (await chart({ points, commits: commits.toReversed(), shifts: series.shifts, unit: about.unit, describe, held })),
    restarted && faint("The series has had several references. The line breaks where values do not compare."),
    charted && line.query && about.chart && element("p", {}, element("a", { href: theirs }, "asv's chart of this case")),
    series.shifts.toReversed().map(card),
    table(state, points.toReversed(), row),
  ];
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

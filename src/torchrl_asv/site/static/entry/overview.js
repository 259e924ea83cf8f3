// The first view: is TorchRL getting faster? One sentence, and a card for each area.
import { address, areaWord, chosenLine, commitName, controls, count, day, element, faint, load } from "./parts.js";
import { command } from "./shift.js";
import { trendChart } from "./trend.js";

const TONES = { slower: "worse", faster: "better" };
const MOST_NAMED = 3;
const listed = (words) => new Intl.ListFormat("en-GB").format(words);
const link = (href, text) => element("a", { href, className: "plain" }, text);

export async function overview(site, state) {
  const { index, line, control, warning } = chosenLine(site, state, site.overview);
  const data = await load(`overview-${index}`);
  const choice = site.lines.length > 1 && controls(control);
  if (!data.cases) {
    const text = `The overview needs its cases at two commits or more, and ${line.name} lacks that. To measure them:`;
    return [warning, element("p", { role: "status" }, text), command(line.fill), standing(site), choice];
  }
  const hardware = site.machines[line.machine];
  const labels = data.borders.map(([, label]) => label);
  return [
    warning,
    element("h2", { className: "answer" }, answer(data, line)),
    faint(
      `This rests on ${count(data.cases, "case")} at ${count(data.commits, "commit")}, from ${day(data.since.date)} to ${day(data.until.date)}, on the machine ${line.machine}${hardware && ` (${hardware})`}. `,
      data.tensordicts > 1 && "Each commit has the tensordict of its time, whose changes count too. ",
      `The charts show time against the first commit, so lower is faster.`,
    ),
    labels.length > 0 && element("p", { className: "stale" }, `An amber line is the change to ${listed(labels)}. No jump there is counted.`),
    element("div", { className: "areas" }, data.areas.map((area) => card(line, data, area))),
    standing(site),
    faint("An area's figure is the geometric mean of its cases' ratios. In brackets, and shaded, is its 99% interval."),
    choice,
  ];
}

function answer(data, line) {
  const head = commitName(data.until);
  if (!line.paired) return `These times up to ${head} are raw and move with the machine, so no change is called faster or slower.`;
  const periods = [[data.release, data.areas.map((area) => area.recent)], [data.since, data.areas]];
  const [near, far] = periods.filter(([since]) => since).map(([since, figures]) => [commitName(since), tally(figures, since, data.until)]);
  return [`Against ${near[0]}, TorchRL ${head} is `, ...near[1], ...(far ? [`; against ${far[0]}, `, ...far[1]] : []), "."];
}

// Of the areas whose figure is of just these two commits.
function tally(figures, base, head) {
  const known = figures.filter((figure) => figure.since?.hash === base.hash && figure.until.hash === head.hash);
  const [faster, slower] = ["faster", "slower"].map((verdict) => known.filter((figure) => figure.verdict === verdict));
  const areas = count(known.length, "area");
  if (!known.length) return ["not measured in any area"];
  if (!faster.length && !slower.length) return [`not clearly faster or slower in ${known.length > 1 ? `any of ${areas}` : known[0].area}`];
  const strong = (some, tone, text) => (some.length ? element("strong", { className: tone }, text) : text);
  const named = slower.length <= MOST_NAMED ? listed(slower.map((figure) => figure.area)) : slower.length;
  return [strong(faster, "better", `faster in ${faster.length || "none"} of ${areas}`), " and ", strong(slower, "worse", `slower in ${named || "none"}`)];
}

function card(line, data, area) {
  const q = areaWord(area.area);
  const figures = [area.recent, area].filter((figure) => figure?.cases);
  const behind = area.cases > 0 && area.until.hash !== data.until.hash;
  const cases = area.cases < area.named ? `${area.cases} of ${count(area.named, "case")}` : count(area.cases, "case");
  return element(
    "article",
    { className: "area" },
    element("h3", {}, area.area),
    figures.length ? figures.map((figure) => change(figure, { line: line.name, q })) : faint("Not measured at two commits that compare."),
    behind && element("p", { className: "stale" }, `Last measured at ${commitName(area.until)}.`),
    area.cases > 0 && trendChart(data, area),
    faint(
      link(address("cases", { line: line.name, q }), cases),
      area.slow > 0 && [", ", element("a", { href: address("slow", { q }), className: "plain worse" }, `${area.slow} still slow`)],
      area.failing > 0 && element("span", { className: "failed" }, `, ${area.failing} failing`),
      " · ",
      link(address("changes", { q }), "steps"),
    ),
  );
}

// Such as "22% less time than v0.14.1 (19 to 25)", which leads to the cases behind it.
function change({ ratio, low, high, verdict, since, until }, state) {
  const points = (value) => Math.round((value - 1) * 100);
  const signed = (value) => `${points(value) < 0 ? "−" : "+"}${Math.abs(points(value))}`;
  const href = address("compare", { ...state, base: since.hash.slice(0, 12), head: until.hash.slice(0, 12) });
  const tone = TONES[verdict];
  const words = tone
    ? [element("strong", { className: tone }, `${Math.abs(points(ratio))}% ${ratio < 1 ? "less" : "more"} time`), " than "]
    : [low ? "No clear change" : `${signed(ratio)}% raw`, " since "];
  const bounds = low && (tone ? [low, high].map((end) => Math.abs(points(end))).sort((a, b) => a - b) : [low, high].map(signed));
  return element("p", {}, element("a", { href }, words, commitName(since)), bounds && [" ", element("span", { className: "faint number" }, `(${bounds.join(" to ")})`)]);
}

function standing(site) {
  const open = `${count(site.states.open ?? 0, "open regression")}${site.failing ? ` and ${count(site.failing, "failing case")}` : ""}`;
  return element("p", {}, "Case by case: ", link("#slow", open), `, with ${site.measured} of the suite's ${count(site.cases, "case")} measured.`);
}

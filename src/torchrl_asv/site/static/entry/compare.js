// Any two measured commits of one history, case by case.
import { difference } from "./difference.js";
import { caseRow, chooser, chosenLine, commitsOf, controls, day, element, faint, listing, load, matcher, namesOf, region, remember, searchBox } from "./parts.js";

const SIDES = ["base", "head"];
const key = (commit) => commit.tags[0] ?? commit.hash.slice(0, 12);

export async function compare(site, state) {
  const { index, line, control, warning } = chosenLine(site, state, await lineOfPair(site, state));
  const [known, { commits, find }] = await Promise.all([load("cases"), measured(site, index)]);
  const releases = commits.filter((commit) => commit.tags.length);
  if (!warning) remember(state, "line", line.name); // another may become the default
  completePair(state, commits, releases, find);
  const results = region(async () => {
    const pair = SIDES.map((side) => find(state.get(side)));
    if (pair.includes(undefined)) {
      const text = `${state.get(SIDES[pair.indexOf(undefined)])} has not been measured on this machine. Choose another.`;
      return element("p", { className: "failed", role: "alert" }, text);
    }
    if (pair[0] === pair[1]) return element("p", { role: "status" }, "A comparison needs two measured commits, and these are one.");
    const shared = pair[0].lines.find((number) => pair[1].lines.includes(number));
    const [base, head] = await Promise.all(pair.map((commit) => valuesOf(commit, shared ?? commit.lines[0])));
    const statuses = shared === undefined ? await load(`cases-${index}`) : {};
    const matches = matcher(state);
    const rows = Object.keys(known)
      .map((name, at) => ({ name, ...difference(base.of(at), head.of(at), known[name].unit, statuses[name]?.stretches) }))
      .filter((row) => row.size && matches(namesOf(row.name, known[row.name])))
      .sort((one, other) => other.rank - one.rank);
    const tally = (tone) => rows.filter((row) => row.tone === tone).length;
    const summary = `Of ${rows.length} cases, ${tally("worse")} slower, ${tally("better")} faster, ${tally("failed")} failing.`;
    const border = [base, head].map((side) => site.lines[side.line].environment).join(" → ");
    return [
      element("p", { role: "status" }, !rows.length && state.get("q") ? "No case matches." : summary),
      shared === undefined &&
        element("p", { className: "stale" }, `The environment changed in between: ${border}. Each ratio adds up the changes on both sides of that border, and leaves out the jump at it.`),
      faint("A grey difference is within the noise of two single values, or has no ratio."),
      base.tensordict !== head.tensordict && faint(`tensordict differs too: ${base.tensordict} → ${head.tensordict}.`),
      !line.paired && faint("These are raw times, which move with the machine, so none is called a change."),
      listing(state, rows, (row) => caseRow(line, row.name, { ...row, at: pair[1].hash }), 100),
    ];
  });
  const options = [...releases, ...commits.filter((commit) => !commit.tags.length)].map((commit) => [
    key(commit),
    `${key(commit)} · ${day(commit.date)} · ${commit.subject}`,
  ]);
  const choosers = Object.entries({ base: "From", head: "To" }).map(([side, label]) =>
    chooser(label, options, find(state.get(side)) && key(find(state.get(side))), (name) => {
      remember(state, side, name);
      results.refresh();
    }),
  );
  await results.refresh();
  return [controls(control, choosers, searchBox("Case or upstream id", state, results.refresh)), warning, results.node];
}

// The commits of a line's whole history, newest first, each with the lines that have it.
async function measured(site, index) {
  const { kin } = site.lines[index];
  const lists = await Promise.all(kin.map(commitsOf));
  const byHash = new Map();
  for (const [place, list] of lists.entries()) {
    for (const commit of list.commits) {
      if (!byHash.has(commit.hash)) byHash.set(commit.hash, { ...commit, lines: [] });
      byHash.get(commit.hash).lines.push(kin[place]);
    }
  }
  const commits = [...byHash.values()].sort((one, other) => other.order - one.order);
  const find = (name) =>
    commits.find((c) => c.tags.includes(name) || lists.some(({ tips }) => tips[name] === c.hash) || c.hash.startsWith(name));
  return { commits, find };
}

// For an address that names no line: the first that has its commits.
async function lineOfPair(site, state) {
  const names = SIDES.map((side) => state.get(side)).filter(Boolean);
  for (const index of state.has("line") ? [] : site.lines.keys()) {
    if (names.every((await measured(site, index)).find)) return index;
  }
  return 0;
}

// As a rule the last two releases. With fewer, all that has happened since the only one, or since the start.
function completePair(state, commits, releases, find) {
  if (!state.get("head")) remember(state, "head", key(releases.length > 1 ? releases[0] : commits[0]));
  if (state.get("base")) return;
  const head = find(state.get("head")) ?? commits[0];
  const base = releases.find((release) => release.order < head.order) ?? commits.at(-1);
  remember(state, "base", key(base));
  // Nothing is older than the first, so it is the base.
  if (base === head) remember(state, "head", key(releases.findLast((release) => release.order > head.order) ?? commits[0]));
}

async function valuesOf(commit, line) {
  const { tensordict, cells } = await load(`${(await load(`commits-${line}`)).folder}/${commit.hash}`);
  return { line, tensordict, of: (at) => ({ line, cell: cells[at], commit: commit.hash.slice(0, 8) }) };
}

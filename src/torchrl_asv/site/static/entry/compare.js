// Any two measured commits, case by case.
import { amount, caseRow, chooser, chosenLine, controls, day, element, faint, listing, load, matcher, percent, region, remember, searchBox } from "./parts.js";

const key = (commit) => commit.tags[0] ?? commit.hash.slice(0, 12);

export async function compare(site, state) {
  const { index, line, control, warning } = chosenLine(site, state);
  const [known, { folder, tips, commits: listed }] = await Promise.all([load("cases"), load(`commits-${index}`)]);
  const commits = listed.map(([hash, date, subject, tags]) => ({ hash, date, subject, tags }));
  const releases = commits.filter((commit) => commit.tags.length);
  const usual = releases.length > 1 ? releases : commits;
  const named = Math.max(0, usual.findIndex((commit) => commit.tags.includes(state.get("head"))));
  for (const [side, commit] of [["base", usual[named + 1] ?? usual[named]], ["head", usual[0]]]) {
    if (!state.get(side)) remember(state, side, key(commit));
  }
  const find = (side) => {
    const name = state.get(side);
    return commits.find((c) => c.tags.includes(name) || c.hash === tips[name] || c.hash.startsWith(name));
  };
  const results = region(async () => {
    const unknown = ["base", "head"].find((side) => !find(side));
    if (unknown) {
      const text = `${state.get(unknown)} has not been measured on this machine and environment. Choose another.`;
      return element("p", { className: "failed", role: "alert" }, text);
    }
    const [base, head] = await Promise.all(["base", "head"].map((side) => load(`${folder}/${find(side).hash}`)));
    const matches = matcher(state);
    const rows = Object.keys(known)
      .map((name, at) => ({ name, ...difference(base.cells[at], head.cells[at], known[name].unit, find("base").hash) }))
      .filter((row) => row.size && matches(row.name, known[row.name].ids, known[row.name].tests))
      .sort((one, other) => other.rank - one.rank);
    const tally = (tone) => rows.filter((row) => row.tone === tone).length;
    const summary = `Of ${rows.length} cases, ${tally("worse")} slower, ${tally("better")} faster, ${tally("failed")} failing.`;
    return [
      element("p", { role: "status" }, !rows.length && state.get("q") ? "No case matches." : summary),
      faint("A grey difference is within the noise of two single values, or has no ratio."),
      base.tensordict !== head.tensordict && faint(`tensordict differs too: ${base.tensordict} → ${head.tensordict}.`),
      !line.paired && faint("These are raw times, which move with the machine, so none is called a change."),
      listing(state, rows, (row) => caseRow(line, row.name, { ...row, at: find("head").hash }), 100),
    ];
  });
  const options = [...releases, ...commits.filter((commit) => !commit.tags.length)].map((commit) => [
    key(commit),
    `${key(commit)} · ${day(commit.date)} · ${commit.subject}`,
  ]);
  const choosers = Object.entries({ base: "From", head: "To" }).map(([side, label]) =>
    chooser(label, options, find(side) && key(find(side)), (name) => {
      remember(state, side, name);
      results.refresh();
    }),
  );
  await results.refresh();
  return [controls(control, choosers, searchBox("Case or upstream id", state, results.refresh)), warning, results.node];
}

// A cell is null, a state such as ["failed"], or a value with its band and its reference, and
// where it was not measured at this commit, the one that it is from. The publisher works out the
// bands, in which more is worse: two values differ when theirs lie apart.
function difference(base, head, unit, baseHash) {
  if (!base && !head) return {};
  const measured = (cell) => typeof cell?.[0] === "number";
  const from = (cell) => (cell[3] ? ` (at ${cell[3]})` : "");
  const show = (cell) => (measured(cell) ? amount(cell[0], unit) + from(cell) : (cell?.[0] ?? "not measured"));
  const detail = `${show(base)} → ${show(head)}`;
  if (head?.[0] === "failed") return { size: "failing", tone: "failed", detail, rank: 1e6 };
  if (!measured(base) || !measured(head)) return { size: "no ratio", tone: "quiet", detail, rank: -1e6 };
  if (head[3] && head[3] === (base[3] ?? baseHash.slice(0, 8))) {
    return { size: "no ratio", tone: "quiet", detail: `Not measured since ${head[3]}.`, rank: -1e6 };
  }
  if (base[2] !== head[2]) {
    return { size: "no ratio", tone: "quiet", detail: "They were timed beside different references.", rank: -1e6 };
  }
  const tone = toneOf(base[1], head[1]);
  // Slowdowns by size, then improvements by size, then the rest.
  const rank = { worse: 2000, better: 1000, quiet: -2000 }[tone];
  if (base[0] <= 0 || head[0] <= 0) {
    const size = ["down", "equal", "up"][Math.sign(head[0] - base[0]) + 1];
    return { size, tone, detail, rank: rank + (tone === "quiet" ? -1000 : 100) };
  }
  const ratio = head[0] / base[0];
  return { size: percent(ratio), tone, detail, rank: rank + Math.abs(Math.log(ratio)) };
}

function toneOf(base, head) {
  if (!base || !head) return "quiet";
  if (head[0] > base[1]) return "worse";
  return head[1] < base[0] ? "better" : "quiet";
}

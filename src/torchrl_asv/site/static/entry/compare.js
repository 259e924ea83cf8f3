import { amount, caseRow, chooser, chosenLine, day, element, faint, load, percent } from "./parts.js";

// A difference is coloured when it is beyond the floor and this many standard errors.
const FLOOR = 1.03;
const STANDARD_ERRORS = 4;
const LEAST_ERROR = 0.008;

export async function compare(site, state) {
  const { index, line, control } = chosenLine(site, state);
  const listing = await load(`commits-${index}`);
  const commits = listing.commits.map(([hash, date, subject, tags]) => ({ hash, date, subject, tags }));
  const releases = commits.filter((commit) => commit.tags.length);
  const usual = releases.length > 1 ? releases : commits;
  const find = (side, otherwise) => {
    const name = state.get(side);
    const found = name ? commits.find((c) => c.tags.includes(name) || c.hash.startsWith(name)) : otherwise;
    if (!found) throw new Error(`${name} has not been measured on this machine and environment.`);
    return found;
  };
  const pair = { base: find("base", usual[1] ?? usual[0]), head: find("head", usual[0]) };
  const key = (commit) => commit.tags[0] ?? commit.hash.slice(0, 12);
  for (const side in pair) state.set(side, key(pair[side]));
  history.replaceState(null, "", `#compare?${state}`);
  const options = [...releases, ...commits.filter((commit) => !commit.tags.length)].map((commit) => [
    key(commit),
    `${key(commit)} · ${day(commit.date)} · ${commit.subject}`,
  ]);
  const choosers = Object.entries({ base: "From", head: "To" }).map(([side, label]) =>
    chooser(label, options, state.get(side), (name) => {
      state.set(side, name);
      location.hash = `compare?${state}`;
    }),
  );
  const [base, head] = await Promise.all(Object.values(pair).map((c) => load(`${listing.folder}/${c.hash}`)));
  const rows = Object.keys(site.cases)
    .map((name, at) => ({ name, ...difference(base.cells[at], head.cells[at], site.cases[name].unit, line) }))
    .filter((row) => row.size)
    .sort((one, other) => other.rank - one.rank);
  const tally = (tone) => rows.filter((row) => row.tone === tone).length;
  const moved = base.tensordict !== head.tensordict;
  return [
    element("div", { className: "controls" }, control, choosers),
    element("p", {}, `Of ${rows.length} cases, ${tally("worse")} slower, ${tally("better")} faster, ${tally("failed")} failing.`),
    moved && faint(`tensordict differs too: ${base.tensordict} → ${head.tensordict}.`),
    !line.paired && faint("These are raw times, which move with the machine, so none is called a change."),
    rows.map((row) => caseRow(site, line, row.name, row)),
  ];
}

// A cell is null, a state such as ["failed"], or a value with its error and its reference.
function difference(base, head, unit, line) {
  if (!base && !head) return {};
  const measured = (cell) => typeof cell?.[0] === "number";
  const show = (cell) => (measured(cell) ? amount(cell[0], unit) : (cell?.[0] ?? "not measured"));
  const detail = `${show(base)} → ${show(head)}`;
  if (head?.[0] === "failed") return { size: "failing", tone: "failed", detail, rank: 1e6 };
  if (!measured(base) || !measured(head)) return { size: "no ratio", tone: "quiet", detail, rank: -1e6 };
  if (base[2] !== head[2]) {
    return { size: "no ratio", tone: "quiet", detail: "They were timed beside different references.", rank: -1e6 };
  }
  const rise = Math.sign(head[0] - base[0]);
  if (base[0] <= 0 || head[0] <= 0) {
    const [size, tone] = [["down", "better"], ["equal", "quiet"], ["up", "worse"]][rise + 1];
    return { size, tone, detail, rank: [1100, -3000, 2100][rise + 1] };
  }
  const log = Math.log(head[0] / base[0]);
  const error = Math.hypot(Math.max(base[1], LEAST_ERROR), Math.max(head[1], LEAST_ERROR));
  const comparable = line.paired || unit !== "seconds";
  const clear = comparable && Math.abs(log) > Math.max(Math.log(FLOOR), STANDARD_ERRORS * error);
  const tone = clear ? (rise > 0 ? "worse" : "better") : "quiet";
  // Slowdowns by size, then improvements by size, then the rest.
  const rank = { worse: 2000, better: 1000, quiet: -2000 }[tone] + Math.abs(log);
  return { size: percent(head[0] / base[0]), tone, detail, rank };
}

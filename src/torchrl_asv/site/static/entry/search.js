// The search among steps, drifts and failures.
import { load, matcher, namesOf } from "./parts.js";
import { cost, outcome } from "./shift.js";

// `fits` tells whether a case of an entry matches, together with any one commit of its range.
// `narrowed` gives a group with only those cases, if it has any.
export async function changeSearch(site, state) {
  if (!state.get("q")?.trim()) return { fits: () => true, narrowed: (entry) => entry };
  const matches = matcher(state);
  const [known, ...logs] = await Promise.all([load("cases"), ...site.branches.map((_, number) => load(`log-${number}`))]);
  const named = logs.map((log) => log.map(([place, ...texts]) => ({ place, texts })).filter(({ texts }) => matches.some(texts)));
  const fits = (entry, change, ...more) => {
    const within = ({ place }) => place <= entry.place && place > entry.place - Math.max(entry.commits, 1);
    const commits = named[site.branches.indexOf(site.lines[entry.line].branch)].filter(within);
    const about = [namesOf(change.name, known[change.name]), entry.kind, outcome(entry, change), cost(change), change.remark, more];
    return matches(about) || commits.some(({ texts }) => matches(about, texts));
  };
  const narrowed = (entry) => {
    const cases = entry.cases.filter((change) => fits(entry, change));
    return cases.length > 0 && { ...entry, cases, find: cases[0].find };
  };
  return { fits, narrowed };
}

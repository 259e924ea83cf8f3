// Regressions, by default those that are still open, and the cases that have begun to fail.
import { chooser, controls, count, element, faint, listing, load, region, remember, searchBox } from "./parts.js";
import { changeSearch } from "./search.js";
import { groupCard, shiftCard } from "./shift.js";

const STATES = [["", "Still slow"], ["accepted", "Accepted"], ["recovered", "Recovered"], ["all", "All"]];
const ORDERS = [["", "Largest first"], ["newest", "Newest first"], ["oldest", "Oldest first"], ["name", "By case"]];
const size = ({ ratio }) => Math.abs(Math.log(ratio ?? 1e9));
const COMPARE = {
  "": (one, other) => size(other) - size(one),
  newest: (one, other) => other.commit.order - one.commit.order,
  oldest: (one, other) => one.commit.order - other.commit.order,
  name: (one, other) => one.name.localeCompare(other.name),
};

export async function slow(site, state) {
  const results = region(async () => {
    // The first page holds the largest open ones, which is all that the view shows at first.
    const whole = ["q", "state", "sort", "whole"].some((name) => state.get(name));
    const numbers = [...Array(whole ? site.slow_pages : Math.min(site.slow_pages, 1)).keys()];
    const pages = await Promise.all(numbers.map((number) => load(`slow-${number}`)));
    const [wanted, { fits, narrowed }] = [state.get("state") ?? "open", await changeSearch(site, state)];
    const failures = site.failing && ["open", "all"].includes(wanted) ? (await load("failing")).map(narrowed).filter(Boolean) : [];
    const found = pages
      .flat()
      .filter((row) => ["all", row.state].includes(wanted))
      .filter((row) => fits(row, row, site.lines[row.line].name))
      .sort(Object.hasOwn(COMPARE, state.get("sort")) ? COMPARE[state.get("sort")] : COMPARE[""]);
    const partial = !whole && found.length < (site.states.open ?? 0);
    const rest = element("button", { onclick: () => change("whole")("1") }, `Load all ${site.states.open}`);
    const none = whole ? "No regression matches." : "No regression is open in these results.";
    return [
      !found.length && !failures.length && element("p", { role: "status" }, none),
      failures.map((entry) => groupCard(site, entry)),
      listing(state, found, (row) => shiftCard(site, row), 25),
      partial && rest,
    ];
  });
  const change = (name) => (value) => {
    remember(state, name, value);
    results.refresh();
  };
  await results.refresh();
  const tally = ["open", "accepted", "recovered"].map((name) => `${site.states[name] ?? 0} ${name}`);
  return [
    controls(
      searchBox("Case, area or commit", state, results.refresh),
      chooser("Show", STATES, state.get("state") ?? "", change("state")),
      chooser("Sort", ORDERS, state.get("sort") ?? "", change("sort")),
    ),
    faint(
      `Regressions: ${tally.join(", ")}. `,
      site.failing > 0 && `Begun to fail: ${count(site.failing, "case")}. `,
      `This rests on ${site.measured} of ${count(site.cases, "case")}, those with values at two commits or more.`,
    ),
    results.node,
  ];
}

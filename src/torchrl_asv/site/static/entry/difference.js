// One case's row in Compare.
import { amount, percent } from "./parts.js";

// A cell is null, a state such as ["failed"], or a value with its band and its reference, and
// where it was not measured at this commit, the one that it is from. The publisher works out the
// bands, in which more is worse: two values differ when theirs lie apart.
const reading = ([value, band, reference, from], commit) => ({ value, band, reference, commit: from ?? commit });

// Each side has its `cell`, `commit` and `line`. `stretches` are the case's, where the lines differ.
export function difference(base, head, unit, stretches) {
  if (!base.cell && !head.cell) return {};
  const measured = ({ cell }) => typeof cell?.[0] === "number";
  const from = (cell) => (cell[3] ? ` (at ${cell[3]})` : "");
  const show = (side) => (measured(side) ? amount(side.cell[0], unit) + from(side.cell) : (side.cell?.[0] ?? "not measured"));
  const detail = `${show(base)} → ${show(head)}`;
  const noRatio = (why) => ({ size: "no ratio", tone: "quiet", detail: why, rank: -1e6 });
  if (head.cell?.[0] === "failed") return { size: "failing", tone: "failed", detail, rank: 1e6 };
  if (!measured(base) || !measured(head)) return noRatio(detail);
  const crosses = base.line !== head.line;
  const legs = legsOf(base, head, stretches).filter(([one, other]) => one.commit !== other.commit);
  if (!legs.length) return noRatio(crosses ? `${detail}, with only the border between them` : `Not measured since ${head.cell[3] ?? head.commit}.`);
  if (legs.some(([one, other]) => one.reference !== other.reference)) return noRatio("They were timed beside different references.");
  const sum = (term) => legs.reduce((total, [one, other]) => total + term(one.value, other.value), 0);
  const positive = legs.flat().every(({ value }) => value > 0);
  const tone = positive ? toneOfRatios(legs) : toneOfAmounts(legs);
  // Slowdowns by size, then improvements by size, then the rest.
  const rank = { worse: 2000, better: 1000, quiet: -2000 }[tone];
  const row = { tone, detail: crosses ? `${detail}, across the border` : detail };
  if (!positive) {
    const size = ["down", "equal", "up"][Math.sign(sum((one, other) => other - one)) + 1];
    return { ...row, size, rank: rank + (tone === "quiet" ? -1000 : 100) };
  }
  const change = sum((one, other) => Math.log(other / one));
  return { ...row, size: percent(Math.exp(change)), rank: rank + Math.abs(change) };
}

// The pairs of values that lead from base to head, each within one environment.
function legsOf(base, head, stretches = []) {
  const [start, end] = [base, head].map((side) => reading(side.cell, side.commit));
  if (base.line === head.line) return [[start, end]];
  const valued = stretches.filter(({ ends }) => ends.length);
  const [first, last] = [base, head].map((side) => valued.findIndex(({ line }) => line === side.line));
  if (first < 0 || last < 0) return [];
  const crossed = valued.slice(Math.min(first, last), Math.max(first, last) + 1);
  const legs = crossed.map(({ ends }) => ends.map((cell) => reading(cell)));
  if (first > last) for (const leg of legs.reverse()) leg.reverse();
  [legs[0][0], legs.at(-1)[1]] = [start, end];
  return legs;
}

// The legs' errors are independent, so their reaches add up as squares.
function toneOfRatios(legs) {
  if (!legs.flat().every(({ band }) => band)) return "quiet";
  const reach = ({ band }) => Math.abs(Math.log(band[1] / band[0])) / 2;
  const cost = legs.reduce((total, [one, other]) => total + Math.sign(one.band[0]) * Math.log(other.value / one.value), 0);
  if (Math.abs(cost) <= Math.hypot(...legs.map(([one, other]) => reach(one) + reach(other)))) return "quiet";
  return cost > 0 ? "worse" : "better";
}

function toneOfAmounts(legs) {
  const above = (one, other) => one.band && other.band && one.band[0] > other.band[1];
  const [worse, better] = [legs.some(([one, other]) => above(other, one)), legs.some(([one, other]) => above(one, other))];
  return worse === better ? "quiet" : worse ? "worse" : "better";
}

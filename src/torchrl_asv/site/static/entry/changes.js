// Every step and drift, for better or worse, by commit.
import { controls, day, element, faint, load, matcher, region, remember, searchBox } from "./parts.js";
import { command, commitLink, facts, shiftRow, title } from "./shift.js";

const UNFOLDED = 4;

export async function changes(site, state) {
  if (!site.pages) return [element("p", {}, "No change stands out from the noise in these results.")];
  const page = (number) => {
    const part = region(async () => {
      const matches = matcher(state);
      const entries = (await load(`changes-${number}`)).map((entry) => narrowed(entry, matches));
      const shown = entries.filter(Boolean).map((entry) => (entry.cases ? step : environment)(site, entry));
      if (number + 1 >= site.pages) return [shown, !number && !shown.length && faint("No change matches.")];
      const next = page(number + 1);
      const older = element("button", {}, "Older changes");
      older.onclick = async () => {
        remember(state, "pages", number + 2);
        older.replaceWith(next.node);
        await next.refresh();
        next.node.querySelector("a, button")?.focus();
      };
      if (!state.get("q") && Number(state.get("pages")) <= number + 1) return [shown, older];
      await next.refresh();
      return [shown, next.node];
    });
    return part;
  };
  const first = page(0);
  await first.refresh();
  return [controls(searchBox("Case, area or commit", state, first.refresh)), first.node];
}

function narrowed(entry, matches) {
  const about = [entry.commit.subject, entry.commit.hash];
  if (!entry.cases) return matches(about, entry.versions.flat()) && entry;
  const cases = entry.cases.filter((change) => matches(about, change.name));
  return cases.length && { ...entry, cases };
}

function environment(site, entry) {
  const moves = entry.versions.map(([name, from, to]) => `${name} ${from ?? "none"} → ${to ?? "none"}`);
  return element(
    "article",
    { className: "environment" },
    element("h2", {}, `The environment changed: ${moves.join(", ")}`),
    faint(`${day(entry.commit.date)} · `, commitLink(site, entry.commit), ` · ${site.lines[entry.line].name}`),
    element("p", {}, "New series start here. No change across this point is counted against TorchRL."),
  );
}

function step(site, entry) {
  const { cases } = entry;
  const row = (change) => shiftRow(site.lines[entry.line], change);
  const worse = cases.filter((change) => change.worse).length;
  const tally = [worse && `${worse} slower`, cases.length - worse && `${cases.length - worse} faster`];
  const folded = element("details", {}, element("summary", {}, `${cases.length - UNFOLDED} more`));
  folded.addEventListener("toggle", () => folded.append(...cases.slice(UNFOLDED).map(row)), { once: true });
  return element(
    "article",
    {},
    element("h2", {}, title(entry)),
    facts(site, entry, tally.filter(Boolean).join(", ")),
    cases.slice(0, UNFOLDED).map(row),
    cases.length > UNFOLDED && folded,
    entry.find && command(entry.find),
  );
}

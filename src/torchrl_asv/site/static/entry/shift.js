// How a step or a drift is shown, in every view that has one.
import { address, amount, caseRow, commitName, day, element, faint, percent, projectLink } from "./parts.js";

const RESET_MILLISECONDS = 2000;
const UNFOLDED = 4;

export function commitLink(site, commit) {
  return projectLink(site, `commit/${commit.hash}`, commitName(commit));
}

function title({ kind, commits, commit }) {
  const span = `${kind === "drift" ? "A drift over" : "Within"} ${commits} commits, up to: `;
  return `${commits > 1 ? span : ""}${commit.subject}`;
}

function facts(site, entry, ...more) {
  const { commit, since, commits, pull } = entry;
  const line = site.lines[entry.line].name;
  const pair = { line, base: since.hash.slice(0, 12), head: commit.hash.slice(0, 12) };
  return [
    faint(
      `${day(commit.date)} · `,
      commits > 1
        ? projectLink(site, `compare/${since.hash}...${commit.hash}`, `${commitName(since)}..${commitName(commit)}`)
        : commitLink(site, commit),
      pull ? [" · ", projectLink(site, `pull/${pull}`, `#${pull}`)] : [],
      " · ",
      element("a", { href: address("compare", pair) }, "all cases"),
      ` · ${[...more, line].join(" · ")}`,
    ),
    entry.tensordict && faint(`tensordict moved too, ${entry.tensordict.join(" → ")}, and may be the cause.`),
  ];
}

// What became of a case.
export function outcome(entry, change) {
  if (entry.kind === "failure") return "failing";
  if (change.phrase) return "costlier";
  return change.worse ? "slower" : "faster";
}

// For the step of a measure: what costs more.
export const cost = ({ phrase, before, after, unit }) => phrase?.replace("{}", amount(Math.abs(after - before), unit));

function failureRow(line, { name, state, remark }, commit) {
  const [size, tone] = state === "open" ? ["failing", "failed"] : ["failed", "quiet"];
  return caseRow(line, name, { size, tone, detail: remark, at: commit.hash });
}

function shiftRow(line, shift, commit) {
  const values = `${amount(shift.before, shift.unit)} → ${amount(shift.after, shift.unit)}`;
  return caseRow(line, shift.name, {
    ...shift,
    at: commit.hash,
    size: shift.ratio ? percent(shift.ratio) : shift.after > shift.before ? "up" : "down",
    tone: !shift.worse ? "better" : shift.state === "open" ? "worse" : "quiet",
    detail: [cost(shift), values, shift.remark].filter(Boolean).join(" · "),
  });
}

export function shiftCard(site, shift, heading = "h2") {
  return element(
    "article",
    {},
    element(heading, {}, title(shift)),
    facts(site, shift),
    shiftRow(site.lines[shift.line], shift, shift.commit),
    command(shift.find),
  );
}

// All the cases that changed, or began to fail, within the same commits.
export function groupCard(site, entry) {
  const { cases } = entry;
  const row = (change) => (entry.kind === "failure" ? failureRow : shiftRow)(site.lines[entry.line], change, entry.commit);
  const tally = [...Map.groupBy(cases, (change) => outcome(entry, change))].map(([word, some]) => `${some.length} ${word}`);
  const folded = element("details", {}, element("summary", {}, `${cases.length - UNFOLDED} more`));
  folded.unfold = () => {
    if (!folded.querySelector(".row")) folded.append(...cases.slice(UNFOLDED).map(row));
    folded.open = true;
  };
  folded.addEventListener("toggle", folded.unfold, { once: true });
  return element(
    "article",
    {},
    element("h2", {}, title(entry)),
    facts(site, entry, tally.join(", ")),
    cases.slice(0, UNFOLDED).map(row),
    cases.length > UNFOLDED && folded,
    command(entry.find),
  );
}

export function command(text) {
  const code = element("code", {}, text);
  const button = element("button", { ariaLive: "polite" }, "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code); // a page without HTTPS has no clipboard
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), RESET_MILLISECONDS);
  };
  return element("div", { className: "command" }, code, button);
}

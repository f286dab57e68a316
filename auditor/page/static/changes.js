// The step of changes. Its totals and its list are asked for apart, and what is looked at outlasts each new screen.
import { byId, element } from "./dom.js";
import { say, showError } from "./frame.js";
import { send } from "./server.js";

const EVERYTHING = { search: "", batch: "", document: "", skip: 0 };
const [LONG_SECONDS, AGAIN_MS] = [600, 500];
const unfolded = new Set();
let view = { ...EVERYTHING };
let [scrolled, lastList, lastTotals] = [0, "", ""];

// Runs `work` one at a time. Calls that come meanwhile are served by one more run.
function inSingleFile(work) {
  let [running, next] = [Promise.resolve(), null];
  const start = () => {
    next = null;
    return work().catch((error) => showError(error.message));
  };
  return () => (next ??= running = running.then(start));
}

const fetchList = inSingleFile(async () => {
  lastList = await send("/changes", view, LONG_SECONDS);
  if (byId("changed")) byId("changed").innerHTML = lastList;
});

const fetchTotals = inSingleFile(async () => {
  const [before, totals] = [lastTotals, await send("/totals", {}, LONG_SECONDS)];
  if (!byId("totals")) return;
  if (!totals) return setTimeout(fetchTotals, AGAIN_MS);
  lastTotals = totals;
  drawTotals(false);
  // The heading may be scrolled out of sight.
  if (before && before !== totals) say(`${byId("totals").firstElementChild.textContent}.`);
});

function drawTotals(isStale) {
  const [heading, figures, table] = element("div", { innerHTML: lastTotals }).children;
  byId("totals").replaceChildren(heading, figures);
  byId("by-relation").lastChild.replaceChildren(table);
  byId("totals").ariaBusy = byId("by-relation").ariaBusy = String(isStale);
}

function drawView() {
  byId("change-search").value = view.search;
  byId("change-batch").value = view.batch;
}

async function look(wanted) {
  view = { ...view, skip: 0, ...wanted };
  drawView();
  await fetchList();
  byId("browser")?.scrollIntoView();
}

// `page.save(answer)` stores an answer, and `page.open(wanted, options)` shows an example.
export async function drawChanges(page, isNewPlace) {
  if (!byId("browser")) return;
  if (isNewPlace) [scrolled, lastTotals] = [0, ""];
  if (lastTotals) drawTotals(true);
  byId("changed").innerHTML = lastList;
  drawView();
  for (const fold of byId("panel").querySelectorAll("details")) {
    fold.open = unfolded.has(fold.id);
    fold.ontoggle = () => (fold.open ? unfolded.add(fold.id) : unfolded.delete(fold.id));
  }
  byId("main").scrollTop = scrolled;
  byId("change-search").oninput = ({ target }) => look({ search: target.value });
  byId("change-batch").onchange = ({ target }) => look({ batch: target.value, document: "" });
  byId("panel").onclick = ({ target }) => {
    const button = target.closest("button");
    if (!button || !byId("browser") || document.body.ariaBusy === "true") return;
    const { view: wanted, skip, overrule, open, picks } = button.dataset;
    scrolled = byId("main").scrollTop;
    if (wanted) look({ ...EVERYTHING, ...JSON.parse(wanted) });
    if (skip) look({ skip: Number(skip) });
    if (overrule) page.save({ ...JSON.parse(overrule), queue: "aside" });
    if (open) page.open({ ...JSON.parse(open), queue: "aside" }, { isPicking: picks !== undefined });
  };
  await fetchList();
  fetchTotals();
}

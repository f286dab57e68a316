// Finding a relation that is not among the options.
import { send } from "./api.js";
import { byId, element, focusQuestion, stepped } from "./dom.js";
import { bothWays } from "./question.js";

const input = byId("search");
let page;
let found = Promise.resolve([]);
let current = 0;

// `hooks.question()` is the one on the screen, and `hooks.add(choice)` ticks a result.
export function setUpSearch(hooks) {
  page = hooks;
  input.oninput = search;
  input.onkeydown = onKey;
  input.onblur = closeSearch;
  byId("results").onmousedown = (event) => event.preventDefault(); // or the input would lose focus before the click
}

export function closeSearch() {
  input.value = "";
  input.ariaExpanded = "false";
  byId("results").hidden = true;
  found = Promise.resolve([]);
}

function search() {
  const text = input.value;
  if (!text.trim()) return closeSearch();
  current = 0;
  found = send("/search", { search: text });
  draw();
}

async function draw() {
  const mine = found;
  let rows;
  try {
    const choices = await mine;
    rows = choices.length
      ? choices.map(row)
      : [element("p", {}, `No relation matches “${input.value.trim()}”. Esc and then o saves “some other relation”.`)];
  } catch (error) {
    rows = [element("p", { className: "alert" }, error.message)];
  }
  if (mine !== found) return;
  byId("results").replaceChildren(...rows);
  byId("results").hidden = false;
  input.ariaExpanded = "true";
}

function row(choice, at) {
  const keys = at === current ? ["Enter", "Shift+Enter"] : [];
  return Object.assign(bothWays(choice, page.question(), keys, add), {
    role: "option",
    ariaSelected: String(at === current),
  });
}

function add(choice) {
  focusQuestion();
  page.add(choice);
}

async function onKey(event) {
  if (event.isComposing) return;
  if (event.key === "Escape" || (event.key === "Enter" && !input.value.trim())) return focusQuestion();
  if (event.key.startsWith("Arrow")) {
    current = stepped(event, current, byId("results").children.length);
    if (input.value.trim()) draw();
  } else if (event.key === "Enter") {
    const mine = found;
    const choice = (await mine.catch(() => []))[current];
    if (choice && mine === found) add({ ...choice, reversed: choice.reversed !== event.shiftKey });
  }
}

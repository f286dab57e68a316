// Dataset text only ever enters the page as text nodes, never as markup.
const byId = (id) => document.getElementById(id);
const negative = document.body.dataset.negative;
const REVERSED = ":reversed";
const state = { question: null, chosen: new Set(), results: [], current: 0, saved: [], busy: false, showWords: false };

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function send(path, fields = {}) {
  const body = {
    reviewer: byId("reviewer").value,
    queue: byId("queue").value,
    second_opinions: byId("second-opinions").checked,
    ...fields,
  };
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, request).catch(() => {
    throw new Error("The server does not answer. Start `auditor review` again, then try once more.");
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

// One thing at a time, so that a quick second key cannot answer an example that nobody has seen.
async function attempt(action) {
  if (state.busy) return;
  state.busy = true;
  document.body.ariaBusy = "true";
  try {
    await action();
    byId("error").hidden = true;
  } catch (error) {
    byId("error").textContent = error.message;
    byId("error").hidden = false;
  }
  state.busy = false;
  document.body.ariaBusy = "false";
}

async function load(example = "") {
  state.question = null;
  byId("question").hidden = true;
  const { question, done, total, estimate } = await send("/next", { example });
  Object.assign(state, { question, chosen: new Set(), results: [] });
  byId("note").value = byId("search").value = "";
  Object.assign(byId("progress"), { max: total || 1, value: done, hidden: !total });
  byId("count").textContent = total === null ? `${done} reviewed by you` : `${done} of ${total}`;
  const percent = (share) => `${(100 * share).toFixed(1)}%`;
  byId("estimate").textContent = estimate
    ? `Wrong labels so far: ${percent(estimate.estimate)} (${percent(estimate.low)} to ${percent(estimate.high)})`
    : "";
  byId("finished").hidden = Boolean(question);
  byId("question").hidden = !question;
  if (question) draw();
  byId("main").focus({ preventScroll: true });
}

function relations() {
  return state.question.options.filter((option) => option.label !== negative);
}

function draw() {
  const { question } = state;
  byId("question").dataset.example = question.id;
  byId("sentence").replaceChildren(...question.pieces.map(drawPiece));
  byId("head").textContent = question.head;
  byId("tail").textContent = question.tail;
  byId("evidence").textContent = question.evidence.join("\n");
  byId("words").hidden = !question.pieces.some((piece) => piece.credit);
  const none = question.options.find((option) => option.label === negative);
  byId("options").replaceChildren(...relations().map((option, at) => drawOption(option, at + 1)), drawOption(none, 0));
  byId("results").replaceChildren(
    ...state.results.map((option, at) =>
      element("button", { className: at === state.current ? "current" : "", onclick: () => add(option) }, ...describe(option)),
    ),
  );
}

function drawPiece(piece) {
  const span = element("span", { className: piece.role, textContent: piece.text });
  if (state.showWords && piece.credit) {
    span.classList.add("credit");
    span.style.setProperty("--share", piece.credit);
  }
  return span;
}

function describe(option) {
  const name = option.name === option.label ? option.name : `${option.name} (${option.label})`;
  return [option.statement, element("small", {}, [name, option.description].filter(Boolean).join(": "))];
}

function drawOption(option, number) {
  const button = (answer, key, ...content) =>
    element(
      "button",
      { ariaPressed: String(state.chosen.has(answer)), onclick: () => choose(answer) },
      element("kbd", {}, key),
      " ",
      ...content,
    );
  const buttons = [button(option.label, `${number}`, ...describe(option))];
  if (option.reverse) buttons.push(button(option.label + REVERSED, `Shift+${number}`, option.reverse));
  return element("div", { className: "option" }, ...buttons);
}

function choose(answer) {
  if (answer === negative) return save("decided", [negative]);
  if (!state.chosen.delete(answer)) state.chosen.add(answer);
  draw();
  byId("main").focus({ preventScroll: true });
}

function add(option) {
  if (!state.question.options.some((offered) => offered.label === option.label)) state.question.options.push(option);
  state.chosen.delete(option.label);
  state.results = [];
  byId("search").value = "";
  choose(option.label);
}

function save(status, holds = []) {
  return attempt(async () => {
    const { id, options } = state.question;
    const fields = { example: id, status, holds, offered: options.map((option) => option.label), note: byId("note").value };
    const { verdict } = await send("/verdict", fields).catch((error) => {
      byId("saved").textContent = "";
      throw new Error(`NOT SAVED. ${error.message}`);
    });
    state.saved.push({ verdict, reviewer: byId("reviewer").value, queue: byId("queue").value });
    byId("saved").textContent = `Saved ${id}: ${holds.join(", ") || (status === "decided" ? "some other relation" : status)}`;
    await load();
  });
}

function saveChosen() {
  if (state.chosen.size) return save("decided", [...state.chosen]);
  byId("saved").textContent = "Choose a relation first, or press 0 for none.";
}

function undo() {
  return attempt(async () => {
    const last = state.saved.at(-1);
    if (!last) throw new Error("There is nothing to undo since this page was opened.");
    const { example } = await send("/undo", last);
    state.saved.pop();
    byId("queue").value = last.queue;
    byId("saved").textContent = `Undid ${example}`;
    await load(example);
  });
}

async function search() {
  const text = byId("search").value;
  const { options } = await send("/search", { example: state.question.id, search: text });
  if (text !== byId("search").value) return;
  Object.assign(state, { results: options, current: 0, searched: text });
  draw();
}

async function searchKey(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step && state.results.length) {
    event.preventDefault();
    state.current = (state.current + step + state.results.length) % state.results.length;
    draw();
  } else if (event.key === "Enter") {
    if (state.searched !== byId("search").value || !state.results.length) await attempt(search);
    if (state.results.length) add(state.results[state.current]);
  }
}

const keys = {
  Enter: saveChosen,
  o: () => save("decided"),
  u: () => save("unsure"),
  b: () => save("bad-span"),
  t: () => byId("note").focus(),
  "/": () => byId("search").focus(),
  w: () => {
    state.showWords = !state.showWords;
    draw();
  },
};

function actionFor(key, digit, shift) {
  if (key === "z") return undo;
  if (!state.question) return key === "Enter" ? () => attempt(load) : undefined;
  if (key in keys) return keys[key];
  if (digit === "0") return () => choose(negative);
  const option = digit && relations()[digit - 1];
  if (option && (!shift || option.reverse)) return () => choose(option.label + (shift ? REVERSED : ""));
}

document.addEventListener("keydown", (event) => {
  const { target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("input:not([type=checkbox]), select")) {
    if (target.id === "search" && event.key !== "Escape") searchKey(event);
    else if (event.key === "Escape" || (event.key === "Enter" && target.matches("input"))) byId("main").focus();
    return;
  }
  if (event.key === "Enter" && target.matches("button")) return;
  const digit = event.code.match(/^(?:Digit|Numpad)(\d)$/)?.[1];
  const action = actionFor(event.key.length === 1 ? event.key.toLowerCase() : event.key, digit, event.shiftKey);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat && !state.busy) action();
});

for (const button of document.querySelectorAll("[data-key]")) button.onclick = () => actionFor(button.dataset.key)?.();
byId("save").onclick = saveChosen;
byId("search").oninput = () => search().catch(() => {});
byId("reviewer").value = sessionStorage.reviewer ?? byId("reviewer").value;
for (const id of ["reviewer", "queue", "second-opinions"]) {
  byId(id).onchange = () => {
    sessionStorage.reviewer = byId("reviewer").value;
    attempt(load);
  };
}
attempt(load);

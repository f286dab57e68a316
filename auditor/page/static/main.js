// The flow of the page: what each key does, and which screen follows.
import { send } from "./api.js";
import { byId, focusQuestion } from "./dom.js";
import { Form } from "./form.js";
import { pickFromHistory } from "./history.js";
import { listen } from "./keys.js";
import { settings } from "./memory.js";
import { askName, settleName } from "./name.js";
import { flush, hasUnsaved, save } from "./outbox.js";
import { drawQuestion, fitQuestion, NUMBERED } from "./question.js";
import { closeSearch, setUpSearch } from "./search.js";
import { drawStatus, hint, onward, say, showError } from "./status.js";
import { inTurn, isBusy } from "./turns.js";
import { editWording, turned } from "./wording.js";

// Nobody reads a sentence this fast, so an answer that comes sooner is a key that was pressed twice.
const GLANCE_MS = 250;
const askedDirection = new Set();
let screen = null;
let form = null;
let showCredit = false;

function show(next, { restored = false } = {}) {
  const picked = settings.get("queue");
  screen = next;
  form = next.question && new Form(next.question, { restored });
  drawStatus(next, openList);
  // A list that was chosen while this screen was on its way stays chosen.
  if (next.queues.some(({ name }) => name === picked)) byId("queue").value = picked;
  byId("question").hidden = !form;
  closeSearch();
  if (form) draw();
  focusQuestion();
  settings.set("with work", next.queues.filter((each) => each.has_work).map(({ name }) => name));
  if (next.preparing) awaitList(next).catch((error) => showError(`${error.message} Enter tries again.`));
}

// The server holds each of these requests for a while.
async function awaitList(waiting) {
  while (screen === waiting && (await send("/next")).preparing);
  if (screen === waiting) inTurn(load);
}

// The remembered list, unless a command has since given work to one above it.
async function start() {
  const known = settings.get("with work") ?? [];
  await load();
  const above = screen.queues.slice(0, screen.queues.findIndex(({ name }) => name === screen.queue));
  const fresh = above.find((each) => each.has_work && !known.includes(each.name));
  if (fresh) openList(fresh.name);
}

function draw() {
  drawQuestion(form, { choose, showCredit });
  fitQuestion();
}

async function load(example = "") {
  await flush();
  show(await send("/next", { example }));
}

function openList(name) {
  settings.set("queue", (byId("queue").value = name));
  inTurn(load);
}

// `deliver` stores the answer to the question on the screen.
function moveOn(deliver) {
  async function refreshIfOutdated(error) {
    if (error.outdated && form) show(await send("/next", { example: form.question.id, dealt_in: form.question.queue }));
    throw error;
  }
  async function saveAndLoad() {
    const saved = await deliver().catch(refreshIfOutdated);
    form = null;
    try {
      await load(saved?.follow_up);
    } catch (error) {
      screen = { ...screen, last: saved };
      byId("question").hidden = true;
      throw new Error(`Saved, but the next example did not come. ${error.message} Enter tries again.`);
    }
  }
  inTurn(saveAndLoad, { doing: "Saving", restMs: GLANCE_MS });
}

function answer(status, holds) {
  const fields = form.answer(status, holds);
  moveOn(() => save(fields));
}

function answerWithoutRelations(holds) {
  if (form.hasNewTicks) hint("You have chosen a relation. Enter saves it, and Esc clears it.");
  else answer("decided", holds);
}

function choose(picked, { untick = true } = {}) {
  if (isBusy() || !form) return;
  const choice = { ...picked, reversed: picked.reversed && !picked.symmetric };
  if (untick || !form.isTicked(choice)) form.toggle(choice);
  draw();
  focusQuestion();
  if (!choice.reversed || !form.isTicked(choice) || asksDirection(choice)) return;
  if (form.question.reverse_pair) hint("That is about the reverse pair, an example of its own. It comes next if it needs a verdict.");
}

// The first time that a guessed wording is found true in reverse, the fault may well be the wording's.
function asksDirection(choice) {
  if (!choice.guessed || askedDirection.has(choice.label)) return false;
  askedDirection.add(choice.label);
  reword(choice.label, { onlyDirection: true });
  return true;
}

function reword(label, options) {
  const edited = form;
  const saved = (choice) => {
    edited.reword(choice, turned);
    if (edited === form) draw();
    say(`The wording of ${choice.title} is saved, for every reviewer.`);
  };
  const choices = form.claim ? [form.claim] : form.options;
  // A digit that was meant for the next option must not settle the direction.
  inTurn(() => editWording(choices, label, edited.question, saved, options), { restMs: 2 * GLANCE_MS });
}

function undo() {
  inTurn(async () => {
    const verdict = ((await flush()) ?? screen?.last)?.verdict;
    if (!verdict) return hint("You have no verdict to undo.");
    const undone = (screen?.last?.verdict === verdict && screen.last.answer) || "";
    show(await send("/undo", { verdict }), { restored: true });
    form?.keep();
    hint(`Undone. ${undone}`);
  });
}

function openHistory() {
  inTurn(async () => {
    if (hasUnsaved()) await load();
    await pickFromHistory((verdict) =>
      inTurn(async () => {
        show(await send("/reopen", { verdict }), { restored: true });
        hint("A new answer revises this one. Esc leaves it as it is.");
      }),
    );
  });
}

function escape() {
  if (form.hasNewTicks) {
    form.clear();
    draw();
  } else {
    if (form.question.queue === "aside") form.discard();
    inTurn(load);
  }
}

function redraw(change) {
  return () => {
    change();
    draw();
  };
}

function claimKeys({ claim }) {
  const otherWay = () => asksDirection(claim) || answer("decided", [{ ...claim, reversed: !claim.reversed }]);
  const explain = () => hint("This one takes y or n. For the full question, press f.");
  return {
    ...Object.fromEntries(["Enter", "o", "/", ..."0123456789"].map((key) => [key, explain])),
    y: () => answer("decided", [claim]),
    n: () => answer("decided", []),
    f: redraw(() => (form.claim = null)),
    ...(claim.guessed && { "Shift+y": otherWay }),
  };
}

function optionKeys({ options, chosen }) {
  const numbered = options.slice(0, NUMBERED).flatMap((option, at) => [
    [`${at + 1}`, () => choose(option)],
    [`Shift+${at + 1}`, () => choose({ ...option, reversed: true })],
  ]);
  return {
    ...Object.fromEntries(numbered),
    Enter: () => (chosen.length ? answer("decided", chosen) : hint("Choose a relation first, or press 0 for none.")),
    0: () => answerWithoutRelations([{ label: document.body.dataset.negative }]),
    o: () => answerWithoutRelations([]),
    "/": () => byId("search").focus(),
  };
}

function questionKeys({ question, claim, options, chosen }) {
  const likeliest = claim ?? chosen.at(-1) ?? options.find((option) => option.guessed) ?? options[0];
  return {
    ...(claim ? claimKeys(form) : optionKeys(form)),
    u: () => answer("unsure"),
    b: () => answer("bad-span"),
    t: () => byId("note").focus(),
    w: redraw(() => (showCredit = !showCredit)),
    Escape: escape,
    ...(likeliest && { e: () => reword(likeliest.label) }),
    ...(question.reverse_pair && { r: () => inTurn(() => load(question.reverse_pair)) }),
  };
}

function actionFor(key) {
  const always = { z: undo, h: openHistory }[key];
  if (always || isBusy()) return always;
  if (key === "Enter" && hasUnsaved() && !form?.hasNewTicks) return () => moveOn(flush);
  if (form) return questionKeys(form)[key];
  const next = screen && !screen.question && !screen.preparing && onward(screen)[0];
  if (key === "Enter") return next ? () => openList(next.name) : () => inTurn(load);
}

byId("second-opinions").checked = Boolean(settings.get("second opinions"));
byId("second-opinions").onchange = ({ target }) => {
  settings.set("second opinions", target.checked);
  inTurn(load);
};
byId("queue").onchange = ({ target }) => openList(target.value);
byId("reviewer").onclick = () => askName().then(() => inTurn(load));
byId("note").oninput = () => form?.keep();
for (const dialog of document.querySelectorAll("dialog")) dialog.addEventListener("close", focusQuestion);
window.onresize = () => form && fitQuestion();
setUpSearch({ question: () => form.question, add: (choice) => choose(choice, { untick: false }) });

await settleName();
listen(actionFor);
inTurn(start);

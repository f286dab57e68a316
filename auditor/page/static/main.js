// What each key and control does.
import { byId, focusQuestion } from "./dom.js";
import { asksDirection, choose, draw, form, reword, toggleCredit } from "./editing.js";
import { load, moveOn, openHistory, openList, screen, start, undo } from "./flow.js";
import { listen } from "./keys.js";
import { settings } from "./memory.js";
import { askName, settleName } from "./name.js";
import { flush, hasUnsaved, save } from "./outbox.js";
import { fitQuestion, NUMBERED } from "./question.js";
import { setUpSearch } from "./search.js";
import { hint, onward } from "./status.js";
import { inTurn, isBusy } from "./turns.js";

function answer(status, holds) {
  const fields = form.answer(status, holds);
  moveOn(() => save(fields));
}

function answerWithoutRelations(holds) {
  if (form.hasNewTicks) hint("You have chosen a relation. Enter saves it, and Esc clears it.");
  else answer("decided", holds);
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

function askInFull() {
  form.claim = null;
  draw();
}

function claimKeys({ claim }) {
  const otherWay = () => asksDirection(claim) || answer("decided", [{ ...claim, reversed: !claim.reversed }]);
  const explain = () => hint("This one takes y or n. For the full question, press f.");
  return {
    ...Object.fromEntries(["Enter", "o", "/", ..."0123456789"].map((key) => [key, explain])),
    y: () => answer("decided", [claim]),
    n: () => answer("decided", []),
    f: askInFull,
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
    w: toggleCredit,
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

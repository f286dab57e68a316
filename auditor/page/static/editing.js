// The question on the screen, and the changes to it that save no verdict.
import { byId, focusQuestion } from "./dom.js";
import { Form } from "./form.js";
import { drawQuestion, fitQuestion } from "./question.js";
import { closeSearch } from "./search.js";
import { hint, say } from "./status.js";
import { GLANCE_MS, inTurn, isBusy } from "./turns.js";
import { editWording, turned } from "./wording.js";

const askedDirection = new Set();
let showCredit = false;
export let form = null;

export function present(question, { restored = false } = {}) {
  form = question && new Form(question, { restored });
  byId("question").hidden = !form;
  closeSearch();
  if (form) draw();
}

export function draw() {
  drawQuestion(form, { choose, showCredit });
  fitQuestion();
}

export function toggleCredit() {
  showCredit = !showCredit;
  draw();
}

export function choose(picked, { untick = true } = {}) {
  if (isBusy() || !form) return;
  const choice = { ...picked, reversed: picked.reversed && !picked.symmetric };
  if (untick || !form.isTicked(choice)) form.toggle(choice);
  draw();
  focusQuestion();
  if (!choice.reversed || !form.isTicked(choice) || asksDirection(choice)) return;
  if (form.question.reverse_pair)
    hint("That is about the reverse pair, an example of its own. It comes next if it needs a verdict.");
}

// The first time that a guessed wording is found true in reverse, the fault may well be the wording's.
export function asksDirection(choice) {
  if (!choice.guessed || askedDirection.has(choice.label)) return false;
  askedDirection.add(choice.label);
  reword(choice.label, { onlyDirection: true });
  return true;
}

export function reword(label, options) {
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

// Draws a question: the sentence, its evidence, and either the options or one claim.
import { byId, element, kbd } from "./dom.js";
import { caption, entity, sentence, statement } from "./text.js";

export const NUMBERED = 9;
const LAYOUTS = [
  [1.35, false],
  [1.2, false],
  [1.2, true],
  [1.05, true],
  [0.95, true],
];
const ROLES = { conflicts: "Your answer is the ruling. ", aside: "Outside the list. " };

export function drawQuestion(form, { choose, showCredit }) {
  const { question, claim } = form;
  byId("question").dataset.example = question.id;
  byId("sentence").replaceChildren(...sentence(question.pieces, showCredit));
  byId("evidence").replaceChildren(...question.evidence.map((line) => element("p", {}, line)));
  byId("words").hidden = !question.pieces.some((piece) => piece.credit);
  byId("reverse-pair").hidden = !question.reverse_pair;
  for (const part of document.querySelectorAll("[data-full]")) part.hidden = Boolean(claim);
  for (const part of document.querySelectorAll("[data-claim]")) part.hidden = !claim;
  byId("prompt").replaceChildren(...(claim ? ["Does the sentence state this?"] : prompt(question)));
  byId("options").replaceChildren(...(claim ? claimRows(claim, question) : optionRows(form, choose)));
}

// The roomiest layout in which everything shows. A sentence that is too long for any starts at its first entity.
export function fitQuestion() {
  const [box, options] = [byId("sentence"), byId("options")];
  for (const [size, crowded] of LAYOUTS) {
    box.style.setProperty("--size", `${size}rem`);
    options.classList.toggle("crowded", crowded);
    if ([box, options].every((part) => part.scrollHeight <= part.clientHeight)) return;
  }
  const first = box.querySelector(".head, .tail");
  box.scrollTop += first.getBoundingClientRect().top - box.getBoundingClientRect().top - 36;
}

// `keys` are shown on the two buttons, and `choose` gets the choice with its direction.
export function bothWays(choice, example, keys, choose, isPressed = () => null) {
  const button = (reversed, key, ...more) => {
    const directed = { ...choice, reversed };
    const text = element("span", {}, ...statement(choice.wording, example, reversed), ...more);
    const properties = { ariaPressed: isPressed(directed), onclick: () => choose(directed) };
    return element("button", properties, ...(key ? [kbd(key)] : []), text);
  };
  const buttons = [button(choice.reversed, keys[0], caption(choice))];
  if (!choice.symmetric) buttons.push(button(!choice.reversed, keys[1]));
  return element("div", { className: "option" }, ...buttons);
}

function prompt({ queue, head, tail }) {
  const role = queue in ROLES ? [element("strong", {}, ROLES[queue])] : [];
  const pair = [entity("head", head), " and ", entity("tail", tail)];
  return [...role, "What does the sentence say about ", ...pair, "? Choose all that hold."];
}

function optionRows(form, choose) {
  const rows = form.options.map((option, at) => {
    const keys = at < NUMBERED ? [`${at + 1}`, `Shift+${at + 1}`] : [];
    return bothWays(option, form.question, keys, choose, (choice) => String(form.isTicked(choice)));
  });
  return [...rows, element("div", { className: "option none" }, keyButton("0", "No relation is stated."))];
}

function claimRows(claim, question) {
  const said = (reversed) => statement(claim.wording, question, reversed);
  const answers = [keyButton("y", "Yes"), keyButton("n", claim.guessed ? "No, neither way round" : "No")];
  if (claim.guessed) answers.push(keyButton("Shift+y", "Only the other way round: ", ...said(!claim.reversed)));
  return [
    element("p", { id: "claim" }, ...said(claim.reversed), caption(claim)),
    element("p", { className: "answers" }, ...answers),
  ];
}

function keyButton(key, ...text) {
  const button = element("button", {}, kbd(key), " ", element("span", {}, ...text));
  button.dataset.key = key;
  return button;
}

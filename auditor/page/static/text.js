// Sentences and statements, with their entities marked.
import { element } from "./dom.js";

const LONGEST_NAME = 60;

export function entity(role, name) {
  const shown = name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 20)}…${name.slice(-15)}` : name;
  return element("bdi", { className: role }, shown);
}

// `example` has the names of its head and tail.
export function statement(wording, example, reversed = false) {
  const roles = reversed ? { "{head}": "tail", "{tail}": "head" } : { "{head}": "head", "{tail}": "tail" };
  const parts = wording.split(/(\{head\}|\{tail\})/);
  return parts.map((part, at) => (at % 2 ? entity(roles[part], example[roles[part]]) : part));
}

export function sentence(pieces, withCredit = false) {
  return pieces.map((piece) => {
    const span = element("span", { className: piece.role }, piece.text);
    if (withCredit && piece.credit) {
      span.classList.add("credit");
      span.style.setProperty("--share", piece.credit);
    }
    return span;
  });
}

// The line under a statement: which relation it is, and whether its wording can be trusted.
export function caption(choice) {
  const about = [choice.title, choice.description].filter(Boolean).join(": ");
  const guess = choice.guessed ? [element("span", { className: "guess" }, "guessed wording"), " · "] : [];
  return element("small", { title: about }, ...guess, about, choice.symmetric ? " · either way round" : "");
}

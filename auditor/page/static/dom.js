// Making elements. A dataset's text enters as text nodes here, or escaped by the server's templates.
const LONGEST_NAME = 60;

export const byId = (id) => document.getElementById(id);
export const kbd = (key) => element("kbd", {}, key);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Where the shortcut keys work.
export function focusMain() {
  byId("main").focus({ preventScroll: true });
}

// The new position after an arrow key, in a list of `length` rows.
export function stepped(event, position, length) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !length) return position;
  event.preventDefault();
  return Math.max(0, Math.min(length - 1, position + step));
}

function entity(role, name) {
  const shown = name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 20)}…${name.slice(-15)}` : name;
  return element("bdi", { className: role }, shown);
}

// `example` has the names of its head and tail.
export function statement({ wording, reversed }, example) {
  const roles = reversed ? { "{head}": "tail", "{tail}": "head" } : { "{head}": "head", "{tail}": "tail" };
  const parts = wording.split(/(\{head\}|\{tail\})/);
  return element("span", {}, ...parts.map((part, at) => (at % 2 ? entity(roles[part], example[roles[part]]) : part)));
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

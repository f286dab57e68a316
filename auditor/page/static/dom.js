// Dataset text only ever enters the page as text nodes, never as markup.
export const byId = (id) => document.getElementById(id);
export const kbd = (key) => element("kbd", {}, key);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Where the shortcut keys work.
export function focusQuestion() {
  byId("main").focus({ preventScroll: true });
}

// The new position after an arrow key, in a list of `length` rows.
export function stepped(event, position, length) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !length) return position;
  event.preventDefault();
  return Math.max(0, Math.min(length - 1, position + step));
}

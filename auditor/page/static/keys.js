// Turns key presses, and clicks on buttons with a `data-key`, into names such as "u", "3" and "Enter".
import { byId, focusMain } from "./dom.js";

const SCROLLS = { ArrowDown: 40, ArrowUp: -40 };

function nameOf({ key, code }) {
  if (key === "/") return key; // on some layouts it is Shift and a digit
  // By position where the layout has other characters there, as French, Russian and Korean ones do.
  const name = code.match(/^(?:Digit|Numpad)(\d)$/)?.[1] ?? (/^[a-z]$/i.test(key) ? key : code.match(/^Key(\w)$/)?.[1]);
  return name?.toLowerCase() ?? key;
}

// `actionFor(name)` gives what the key does now, if anything.
export function listen(actionFor) {
  document.addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (document.querySelector("dialog[open]")) return;
    if (target.matches("input")) {
      if (target.id !== "search" && (key === "Escape" || (key === "Enter" && target.id === "note"))) focusMain();
      return;
    }
    if (target.matches("select") || (key === "Enter" && target.matches("a, button, summary"))) return;
    if (key in SCROLLS) byId("sentence").scrollBy(0, SCROLLS[key]);
    const action = actionFor(nameOf(event));
    if (!action) return;
    event.preventDefault();
    if (!event.repeat) action();
  });
  // The second click of a double click would fall on whatever the first has put under the pointer.
  byId("question").addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), { capture: true });
  document.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-key]");
    if (!button) return;
    focusMain();
    actionFor(button.dataset.key)?.();
  });
}

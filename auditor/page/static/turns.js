// One request at a time, in the order that they were asked for, so that none is dropped and none overtakes another.
import { hint, say, showError } from "./status.js";

// Nobody reads a sentence this fast, so an answer that comes sooner is a key that was pressed twice.
export const GLANCE_MS = 250;
const SLOW_MS = 700;
let last = Promise.resolve();
let waiting = 0;

export const isBusy = () => waiting > 0;

// `doing` is shown if the action is slow. After it has succeeded, the page stays busy for `restMs`.
export function inTurn(action, { doing = "Loading", restMs = 0 } = {}) {
  waiting += 1;
  document.body.ariaBusy = "true";
  last = last.then(async () => {
    const slow = setTimeout(() => hint(`${doing}…`), SLOW_MS);
    try {
      await action().finally(() => clearTimeout(slow));
      showError();
      await new Promise((resolve) => setTimeout(resolve, restMs));
    } catch (error) {
      showError(error.message);
      say("");
    }
    waiting -= 1;
    document.body.ariaBusy = String(isBusy());
  });
}

// Which screen follows which.
import { send } from "./api.js";
import { byId, focusQuestion } from "./dom.js";
import { form, present } from "./editing.js";
import { pickFromHistory } from "./history.js";
import { settings } from "./memory.js";
import { flush, hasUnsaved } from "./outbox.js";
import { drawStatus, hint, showError } from "./status.js";
import { GLANCE_MS, inTurn } from "./turns.js";

export let screen = null;
let picked = ""; // a list that was chosen while another's screen was on its way stays chosen

function show(next, options) {
  screen = next;
  drawStatus(next, openList);
  if (next.queues.some(({ name }) => name === picked)) byId("queue").value = picked;
  present(next.question, options);
  focusQuestion();
  const withWork = next.queues.filter((each) => each.has_work).map(({ name }) => name);
  settings.set("with work", withWork);
  if (next.preparing) awaitList(next).catch((error) => showError(`${error.message} Enter tries again.`));
}

// The server holds each of these requests for a while.
async function awaitList(waiting) {
  while (screen === waiting && (await send("/next")).preparing);
  if (screen === waiting) inTurn(load);
}

// The remembered list, unless a command has since given work to one above it.
export async function start() {
  const known = settings.get("with work") ?? [];
  await load();
  const place = screen.queues.findIndex(({ name }) => name === screen.queue);
  const fresh = screen.queues.slice(0, place).find((each) => each.has_work && !known.includes(each.name));
  if (fresh) openList(fresh.name);
}

export async function load(example = "") {
  await flush();
  show(await send("/next", { example }));
}

export function openList(name) {
  settings.set("queue", name);
  picked = byId("queue").value = name;
  inTurn(load);
}

// `deliver` stores the answer to the question on the screen.
export function moveOn(deliver) {
  async function refreshIfOutdated(error) {
    if (error.outdated && form) show(await send("/next", { example: form.question.id, dealt_in: form.question.queue }));
    throw error;
  }
  async function saveAndLoad() {
    const saved = await deliver().catch(refreshIfOutdated);
    try {
      await load(saved?.follow_up);
    } catch (error) {
      screen = { ...screen, last: saved };
      present(null);
      throw new Error(`Saved, but the next example did not come. ${error.message} Enter tries again.`);
    }
  }
  inTurn(saveAndLoad, { doing: "Saving", restMs: GLANCE_MS });
}

export function undo() {
  inTurn(async () => {
    const verdict = ((await flush()) ?? screen?.last)?.verdict;
    if (!verdict) return hint("You have no verdict to undo.");
    const undone = (screen?.last?.verdict === verdict && screen.last.answer) || "";
    show(await send("/undo", { verdict }), { restored: true });
    form?.keep();
    hint(`Undone. ${undone}`);
  });
}

export function openHistory() {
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

// Which screen follows which. The place, a step or a list, is the address's fragment, so a reload stays there.
import { drawChanges } from "./changes.js";
import { byId, element, focusMain } from "./dom.js";
import { dropDraft, keepDraft, noteOn, restoreDrafts } from "./drafts.js";
import { drawActivity, drawFrame, hint, say, showError, stepFrom } from "./frame.js";
import { pickFromHistory } from "./history.js";
import { listen } from "./keys.js";
import { Question } from "./question.js";
import { hasUnsaved, keep, keepUndo, reviewer, send, sendUnsaved } from "./server.js";

// Nobody reads a sentence this fast, so an answer that comes sooner is a key that was pressed twice.
const GLANCE_MS = 250;
const SLOW_MS = 700;
const WATCH_MS = 1000;
const LONG_SECONDS = 3600;
let screen = null;
let question = null;
let turns = Promise.resolve();
let waiting = 0;

// One request at a time, in the order that they were asked for, so that none is dropped and none overtakes another.
function inTurn(action, { doing = "Loading", restMs = 0 } = {}) {
  waiting += 1;
  document.body.ariaBusy = "true";
  turns = turns.then(async () => {
    // While it asks for a name, the page waits for the reviewer and not for the server.
    const slow = setTimeout(() => byId("name-dialog").open || hint(`${doing}…`), SLOW_MS);
    try {
      await action().finally(() => clearTimeout(slow));
      showError();
      await new Promise((resolve) => setTimeout(resolve, restMs));
    } catch (error) {
      showError(error.message);
      say("");
    }
    waiting -= 1;
    document.body.ariaBusy = String(waiting > 0);
  });
}

async function show(next, options = {}) {
  // A place that was chosen while this screen was on its way has its own request waiting.
  if (waiting === 1) history.replaceState(null, "", `#${next.place}`);
  const isNewPlace = next.place !== screen?.place;
  screen = next;
  drawFrame(next, options);
  byId("panel").innerHTML = next.panel;
  byId("panel").hidden = Boolean(next.question);
  byId("question").hidden = !next.question;
  question = next.question && new Question(next.question, { save, open, reword }, options);
  if (next.undone) hint(`Undone: ${next.undone}`);
  if (next.undone && next.question.note) keepDraft(noteOn(next.question.id), next.question.note);
  restoreDrafts();
  if (isNewPlace) byId("main").scrollTop = 0;
  if (!document.querySelector("dialog[open]")) focusMain();
  if (next.preparing) awaitList(next);
  await drawChanges({ open, save: (answer) => whenNamed().then(() => save(answer)) }, isNewPlace);
  if (next.question && !reviewer.name) {
    await askName(reviewer.lastName);
    await load();
  } else if (guessedClaim() && !options.followsCard) reword([guessedClaim()]);
}

// Its direction is confirmed before it can be answered.
const guessedClaim = () => [question?.shown.statements[0]].find((claim) => claim?.guessed);

// The server holds each of these requests for a while.
async function awaitList(shown) {
  try {
    while (screen === shown && (await send("/next")).preparing) await new Promise((done) => setTimeout(done, 200));
  } catch {
    await new Promise((done) => setTimeout(done, WATCH_MS));
  }
  await lookAtActivity();
  if (screen === shown) inTurn(load, { restMs: GLANCE_MS });
}

// Returns whether an answer was waiting. One that is refused comes back as its question now stands.
async function deliver() {
  try {
    const next = await sendUnsaved();
    if (next) await show(next, { followsAnswer: !next.undone && question?.shown.queue !== "aside" });
    return Boolean(next);
  } catch (error) {
    if (error.answer) await show(await send("/next", error.isOutdated ? error.answer : {}));
    throw error;
  }
}

async function load(wanted = {}, options = {}) {
  await deliver();
  await show(await send("/next", wanted), options);
}

function open(wanted, options) {
  inTurn(async () => {
    if (await saveWordings(byId("panel"))) await load(wanted, options);
    else history.replaceState(null, "", `#${screen.place}`);
  });
}

function save(answer) {
  keep(answer);
  inTurn(deliver, { doing: "Saving", restMs: GLANCE_MS });
}

function go(place) {
  if (!place) return;
  history.pushState(null, "", `#${place}`);
  open();
}

function undo() {
  inTurn(async () => {
    if (keepUndo(screen?.last?.verdict)) await deliver();
    else hint("There is no answer here to undo.");
  });
}

function openHistory() {
  const reopen = (verdict) =>
    inTurn(async () => {
      await show(await send("/reopen", { verdict }));
      hint("A new answer revises this one. Esc leaves it as it is.");
    });
  pickFromHistory(reopen, turns);
}

// The same card as in the second step, for any relation on the screen.
function reword(choices) {
  const { isAdding } = question;
  const { id, queue } = question.shown;
  const [dialog, select] = [byId("wording-dialog"), byId("wording-label")];
  const titles = new Map(choices.map(({ label, title }) => [label, title]));
  select.replaceChildren(...[...titles].map(([value, title]) => element("option", { value }, title)));
  select.onchange = () =>
    inTurn(async () => {
      if (!(await saveWordings(dialog))) return (select.value = dialog.querySelector("[name=label]").value);
      byId("wording-card").innerHTML = (await send("/card", { label: select.value, example: id })).html;
      restoreDrafts();
      (dialog.querySelector("[data-closes]") ?? dialog.querySelector("[name=wording]")).focus();
    });
  dialog.onclose = () =>
    inTurn(async () => {
      if (await saveWordings(dialog)) await load({ example: id, queue }, { isAdding, followsCard: true });
      else dialog.showModal();
    });
  byId("wording-card").replaceChildren();
  dialog.showModal();
  select.onchange();
}

// A step's form names its request. A wording's card is replaced by the reply, and any other form by the next screen.
// Returns whether the server took it. If not, the form says why.
async function post(form, submitter) {
  const path = submitter?.dataset.post ?? form.dataset.post;
  const reply = await send(path, Object.fromEntries(new FormData(form, submitter)), LONG_SECONDS).catch((error) => {
    form.querySelector(".alert")?.remove();
    form.append(element("p", { className: "alert", role: "alert" }, error.message));
    form.lastChild.scrollIntoView({ block: "nearest" });
    say("");
  });
  if (reply?.html) {
    for (const field of form.querySelectorAll("[data-draft]")) dropDraft(field.dataset.draft);
    if (submitter?.matches("[data-closes]")) form.closest("dialog")?.close();
    form.outerHTML = reply.html;
    say("It is saved, for every reviewer.");
  } else if (reply !== undefined) {
    if (path === "/release") byId("main").scrollTop = 0;
    if (form.dataset.then) history.pushState(null, "", `#${form.dataset.then}`);
    await load();
  }
  return reply !== undefined;
}

function submit(event) {
  const { target: form, submitter } = event;
  if (!form.dataset.post) return;
  event.preventDefault();
  if (waiting) return;
  if (form.dataset.doing) hint(`${form.dataset.doing}…`);
  inTurn(() => post(form, submitter), { doing: form.dataset.doing });
}

const isEdited = (field) => field.matches(".wording [data-draft]") && field.isConnected && field.value !== field.defaultValue;

// Before the cards in `part` go. One that is refused holds the page once, so that the reason is read, and stays a draft.
async function saveWordings(part) {
  for (const field of part.querySelectorAll(".wording [data-draft]")) {
    if (!isEdited(field) || field.dataset.refused === field.value || (await post(field.form))) continue;
    field.dataset.refused = field.value;
    hint("This wording is not saved. Correct it, or go on without it.");
    return false;
  }
  return true;
}

function saveOnLeavingCard({ target, relatedTarget }) {
  const hasLeft = document.hasFocus() && !target.form?.contains(relatedTarget);
  if (isEdited(target) && hasLeft && !target.closest("dialog")) target.form.requestSubmit();
}

async function askName(suggested) {
  const dialog = byId("name-dialog");
  do {
    byId("name").value = suggested;
    byId("second-opinions").checked = reviewer.givesSecondOpinions;
    dialog.returnValue = "";
    dialog.showModal();
    byId("name").select();
    await new Promise((resolve) => (dialog.onclose = resolve));
  } while (!dialog.returnValue && !reviewer.name);
  if (!dialog.returnValue) return;
  byId("reviewer").textContent = reviewer.name = byId("name").value.trim();
  reviewer.givesSecondOpinions = byId("second-opinions").checked;
}

const whenNamed = async () => reviewer.name || askName(reviewer.lastName);

// A name given with --reviewer is taken, unless this browser has been someone else's. Then the first question asks.
function takeKnownName() {
  const [offered, last] = [document.body.dataset.offeredName, reviewer.lastName];
  const isOther = offered && last && offered.toLowerCase() !== last.toLowerCase();
  if (!reviewer.name && !isOther && (last || offered)) reviewer.name = last || offered;
  byId("reviewer").textContent = reviewer.name;
}

function nextList() {
  const lists = screen.lists.filter(({ name, has_work }) => has_work || name === screen.place);
  go(lists[(lists.findIndex(({ name }) => name === screen.place) + 1) % lists.length].name);
}

function actionFor(key) {
  const always = { z: undo, h: openHistory }[key];
  if (always) return always;
  // Until it is stored, no key can give another answer in its place.
  if (hasUnsaved() || !screen) return key === "Enter" && !waiting ? () => open() : undefined;
  const moves = {
    ArrowLeft: () => go(stepFrom(screen, -1)?.name),
    ArrowRight: () => go(stepFrom(screen, 1)?.name),
    l: nextList,
  };
  if (key in moves || waiting) return moves[key];
  if (guessedClaim()) return question.keys[key] && (() => reword([guessedClaim()]));
  if (question) return question.keys[key];
  const buttons = [...byId("panel").querySelectorAll("[data-default], [data-shortcut]")];
  const button = buttons.find(({ dataset }) => (key === "Enter" ? "default" in dataset : dataset.shortcut === key));
  return button && (() => button.click());
}

// Returns whether the server answered.
async function lookAtActivity() {
  const activity = await send("/activity").catch(() => null);
  if (activity) drawActivity(activity);
  return Boolean(activity);
}

// When a server that was gone is back, the page goes on by itself.
async function watch(wasGone = false) {
  const isThere = await lookAtActivity();
  if (isThere && !waiting && (hasUnsaved() || wasGone)) {
    const isTyping = document.activeElement.matches("input");
    inTurn(question || isTyping || hasUnsaved() ? deliver : load, { restMs: GLANCE_MS });
  }
  setTimeout(() => watch(!isThere), WATCH_MS);
}

byId("lists").onchange = ({ target }) => go(target.value);
byId("reviewer").onclick = () => askName(reviewer.name).then(() => open());
byId("retry").onclick = () => inTurn(() => send("/retry"));
for (const dialog of document.querySelectorAll("dialog")) dialog.addEventListener("close", focusMain);
document.addEventListener("submit", submit);
document.addEventListener("focusout", saveOnLeavingCard);
window.onhashchange = () => open();
window.onresize = () => question?.fit();
takeKnownName();
listen(actionFor);
open();
watch();

// Correcting a relation's wording, with the dataset's own examples to show which way round it goes.
import { send } from "./api.js";
import { byId, element } from "./dom.js";
import { sentence, statement } from "./text.js";
import { isBusy } from "./turns.js";

const dialog = byId("wording-dialog");
const select = byId("wording-label");
const input = byId("wording");
let editing; // { choices, question, typical, saved }

export const turned = (wording) =>
  wording.replace(/\{(head|tail)\}/g, (slot) => (slot === "{head}" ? "{tail}" : "{head}"));

// Opens on `label`, one of `choices`. `saved` is called with the reworded choice. With `onlyDirection`, the keys
// 1 and 2 answer at once; no key does by default, since the direction must be confirmed knowingly.
export async function editWording(choices, label, question, saved, { onlyDirection = false } = {}) {
  editing = { choices, question, saved };
  select.replaceChildren(...choices.map((choice) => element("option", { value: choice.label }, choice.title)));
  select.value = label;
  await showRelation();
  dialog.showModal();
  (onlyDirection ? dialog : input).focus();
}

async function showRelation() {
  const choice = editing.choices.find(({ label }) => label === select.value);
  editing.typical = await send("/typical", { label: choice.label, example: editing.question.id });
  input.value = choice.wording;
  byId("wording-error").hidden = true;
  byId("wording-why").textContent = [
    choice.guessed && "This wording was guessed from the label, and may be the wrong way round.",
    editing.typical.length
      ? "The dataset gives these sentences that label. Which side is true of them?"
      : "No other sentence has this label. The left side is what it would mean here.",
  ]
    .filter(Boolean)
    .join(" ");
  preview();
}

function preview() {
  const { typical, question } = editing;
  const rows = (typical.length ? typical : [{ ...question, pieces: [] }]).map((example) => {
    const sides = [false, true].map((reversed) => element("span", {}, ...statement(input.value, example, reversed)));
    const quoted = element("span", { className: "quoted", dir: "auto" }, ...sentence(example.pieces));
    return element("div", {}, quoted, element("p", { className: "halves" }, ...sides));
  });
  byId("typical").replaceChildren(...rows);
}

async function save(wording, path = "/wording") {
  editing.saved(await send(path, { label: select.value, wording }));
  dialog.close();
}

function showError(error) {
  byId("wording-error").textContent = error.message;
  byId("wording-error").hidden = false;
}

select.onchange = () => showRelation().catch(showError);
input.oninput = preview;
byId("wording-keep").onclick = () => save(input.value).catch(showError);
byId("wording-turn").onclick = () => save(turned(input.value)).catch(showError);
byId("wording-undo").onclick = () => save("", "/earlier-wording").catch(showError);
dialog.onkeydown = ({ target, key, code, shiftKey, isComposing, repeat }) => {
  if (isBusy() || isComposing || repeat || target === select) return;
  const typed = key === "Enter" && (shiftKey ? "2" : "1");
  const side = target === input ? typed : !shiftKey && code.match(/^(?:Digit|Numpad)([12])$/)?.[1];
  if (side) byId(side === "1" ? "wording-keep" : "wording-turn").click();
};

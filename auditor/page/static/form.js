// The answer that is being put together for the question on the screen.
import { byId } from "./dom.js";
import { draftKey, drafts, thisTab } from "./memory.js";

const written = ({ label, reversed }) => (reversed ? `${label}:reversed` : label);

export class Form {
  // A question that is `restored` from a verdict starts from that verdict, and any other from its draft.
  constructor(question, { restored }) {
    this.key = draftKey(thisTab.get("name"), question.id);
    const draft = restored ? undefined : drafts.get(this.key);
    this.question = question;
    this.options = [...question.options];
    this.ticks = new Map(); // label -> whether it holds from tail to head
    this.isTouched = Boolean(draft?.isTouched); // until then, the ticks of an earlier verdict may be overridden
    this.claim = this.isTouched ? null : question.claim;
    for (const choice of (draft ?? question).chosen) this.#tick(choice);
    byId("note").value = (draft ?? question).note;
  }

  get chosen() {
    const byLabel = new Map(this.options.map((option) => [option.label, option]));
    return [...this.ticks].map(([label, reversed]) => ({ ...byLabel.get(label), reversed }));
  }

  get hasNewTicks() {
    return this.isTouched && this.ticks.size > 0;
  }

  isTicked({ label, reversed }) {
    return this.ticks.get(label) === reversed;
  }

  // A relation holds one way or the other, so choosing one direction clears the other.
  toggle(choice) {
    if (this.isTicked(choice)) this.ticks.delete(choice.label);
    else this.#tick(choice);
    this.isTouched = true;
    this.keep();
  }

  clear() {
    this.ticks.clear();
    this.keep();
  }

  // A tick belongs to the statement that was read. It stays only if that statement does, in either direction.
  reword(choice, turn) {
    const old = this.options.find((option) => option.label === choice.label);
    if (this.ticks.has(old.label) && choice.wording !== old.wording) {
      if (choice.wording === turn(old.wording)) this.ticks.set(old.label, !this.ticks.get(old.label));
      else this.ticks.delete(old.label);
    }
    this.options = this.options.map((option) => (option === old ? choice : option));
    if (this.claim?.label === choice.label) this.claim = { ...choice, reversed: this.claim.reversed };
    this.keep();
  }

  keep() {
    drafts.set(this.key, { chosen: this.chosen, note: byId("note").value, isTouched: this.isTouched });
  }

  discard() {
    drafts.set(this.key, undefined);
  }

  // `holds` are choices, or the negative label as `{label}`.
  answer(status, holds = []) {
    const { id, queue, ruling } = this.question;
    const shown = this.claim ? [this.claim] : this.options;
    const offered = this.claim
      ? shown.map(written)
      : [...shown.map(({ label }) => label), document.body.dataset.negative];
    const relied = shown.filter(({ label }) => this.claim || holds.some((choice) => choice.label === label));
    const wordings = Object.fromEntries(relied.map(({ label, wording }) => [label, wording]));
    return {
      example: id,
      queue,
      ruling,
      status,
      holds: holds.map(written),
      offered,
      wordings,
      note: byId("note").value,
    };
  }

  #tick(choice) {
    const listed = this.options.find((option) => option.label === choice.label);
    if (!listed) this.options.push({ ...choice, reversed: false });
    if (!listed || listed.wording === choice.wording) this.ticks.set(choice.label, choice.reversed);
  }
}

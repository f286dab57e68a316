// The question on the screen: one claim, and then, where a yes or no does not settle it, its alternatives.
import { byId, element, focusMain, kbd, sentence, statement, stepped } from "./dom.js";
import { noteOn } from "./drafts.js";
import { hint } from "./frame.js";
import { send } from "./server.js";

const NUMBERED = 9;
const SIZES = [1.4, 1.25, 1.1, 1];
const ROLES = { conflicts: "Your answer is the ruling. ", aside: "Outside the list. " };
const { negative } = document.body.dataset;
const written = ({ label, reversed }) => (reversed ? `${label}:reversed` : label);
const hasMoreBelow = (box) => box.scrollHeight - box.scrollTop - box.clientHeight > 1;
let showsCredit = false;

// `page.save(answer)` stores an answer, `page.open(wanted)` shows another example, and `page.reword(choices)` edits.
export class Question {
  constructor(shown, page, { isAdding = false, isPicking = false } = {}) {
    this.shown = shown;
    this.page = page;
    this.isAdding = isAdding; // the answer is then about the ticked statements alone
    this.statements = this.#offerable(shown.statements);
    this.ticked = new Set();
    this.inFull = isAdding || !this.statements.length;
    this.isDenied = false; // the claim has had a no
    this.wantsDocument = false;
    this.isPicking = isPicking; // its document was opened, and not its pair
    this.pair = isPicking ? [] : null; // while a fact is being added, the entities picked so far
    this.results = { found: Promise.resolve([]), current: 0 };
    byId("note").defaultValue = shown.note;
    byId("note").dataset.draft = noteOn(shown.id);
    Object.assign(byId("search"), {
      oninput: () => this.#search(),
      onkeydown: (event) => this.#searchKey(event),
      onblur: () => this.#closeSearch(),
    });
    byId("results").onmousedown = (event) => event.preventDefault(); // or the input would lose focus before the click
    this.#closeSearch();
    this.draw();
  }

  // What each key does now.
  get keys() {
    if (this.pair) return { Escape: () => (this.isPicking ? this.page.open({}) : this.#change({ pair: null })) };
    const { reverse_pair, document } = this.shown;
    return {
      ...(this.inFull ? this.#fullKeys() : this.#claimKeys()),
      ...(!this.isAdding && {
        u: () => this.#save({ status: "unsure", offered: this.#asked.map(written) }),
        b: () => this.#save({ status: "bad-span" }),
      }),
      t: () => byId("note").focus(),
      w: () => {
        showsCredit = !showsCredit;
        this.draw();
      },
      Escape: () => this.#back(),
      ...(this.statements.length && { e: () => this.page.reword([...this.ticked, ...this.statements]) }),
      ...(reverse_pair && { r: () => this.page.open({ example: reverse_pair }) }),
      ...(this.#hasMore && { d: () => this.#change({ wantsDocument: !this.wantsDocument }) }),
      ...(document.length && { a: () => this.#change({ pair: [] }) }),
    };
  }

  get #asked() {
    return this.inFull ? this.statements : this.statements.slice(0, 1);
  }

  // A fact of the reverse pair is added there.
  #offerable(choices) {
    return choices.filter(({ reversed }) => !(this.isAdding && reversed && this.shown.reverse_pair));
  }

  #answerYes() {
    const [claim] = this.statements;
    if (this.shown.yes_settles) this.#decide([claim], [claim]);
    else this.#change({ inFull: true, ticked: new Set([claim]) });
  }

  // A passage can confirm a fact, but only its whole document can refute one.
  #answerNo() {
    if (!this.shown.no_settles) this.#change({ inFull: true, isDenied: true });
    else if (this.#hasMore && !this.wantsDocument) this.#change({ wantsDocument: true });
    else this.#decide([], this.#asked);
  }

  #claimKeys() {
    const explain = () => hint("Press y for yes, or n for no.");
    return {
      ...Object.fromEntries(["Enter", ..."0123456789"].map((key) => [key, explain])),
      y: () => this.#answerYes(),
      n: () => this.#answerNo(),
      f: () => this.#change({ inFull: true }),
      "/": () => {
        this.#change({ inFull: true });
        byId("search").focus();
      },
    };
  }

  #fullKeys() {
    const ticked = [...this.ticked];
    const offered = this.isAdding ? ticked : [...this.statements, { label: negative }];
    const explain = () => hint(`Choose one first, or press ${this.isAdding ? "Esc" : "n"}.`);
    const without = (holds) => () =>
      this.ticked.size ? hint("You have chosen one. Enter saves it, and Esc clears it.") : this.#decide(holds, offered);
    return {
      ...Object.fromEntries(this.statements.map((choice, at) => [this.#keyAt(at), () => this.#toggle(choice)])),
      Enter: ticked.length ? () => this.#decide(ticked, offered) : explain,
      ...(!this.isAdding && { n: without([{ label: negative }]), 0: without([{ label: negative }]), o: without([]) }),
      "/": () => byId("search").focus(),
    };
  }

  // The claim keeps its key.
  #keyAt(at) {
    if (at === 0) return "y";
    return at <= NUMBERED ? `${at}` : "";
  }

  #change(state) {
    Object.assign(this, state);
    this.draw();
    focusMain();
  }

  #toggle(choice) {
    if (!this.ticked.delete(choice)) this.ticked.add(choice);
    this.#change({});
  }

  #back() {
    if (this.ticked.size) this.#change({ ticked: new Set() });
    else if (this.inFull && !this.isAdding && this.statements.length) this.#change({ inFull: false, isDenied: false });
    else this.page.open({});
  }

  // An answer rejects the options that are not ticked, so none may be out of sight.
  #decide(holds, offered) {
    const options = byId("options");
    if (this.inFull && !this.isAdding && hasMoreBelow(options)) {
      options.scrollBy(0, options.clientHeight / 2);
      return hint("There are more choices. Look at these too, and answer again.");
    }
    const relied = [...this.statements.slice(0, 1), ...holds].filter(({ wording }) => wording);
    const wordings = Object.fromEntries(relied.map(({ label, wording }) => [label, wording]));
    this.#save({ holds: holds.map(written), offered: offered.map(written), wordings });
  }

  #save(fields) {
    const { id, queue, seen } = this.shown;
    this.page.save({ example: id, queue, seen, note: byId("note").value, ...fields });
  }

  // Whether the passage is from a document, or from a triple's long text.
  get #hasMore() {
    return this.shown.document.length > 0 || this.shown.whole.length > 0;
  }

  get #showsDocument() {
    return this.#hasMore && (this.wantsDocument || this.inFull || Boolean(this.pair));
  }

  draw() {
    const { id, whole, document, evidence, reverse_pair } = this.shown;
    const pieces = this.#showsDocument ? whole : this.shown.pieces;
    byId("question").dataset.example = id;
    byId("question").classList.toggle("side-by-side", this.#showsDocument);
    byId("sentence").replaceChildren(...(document.length ? this.#document() : sentence(pieces, showsCredit)));
    byId("evidence").replaceChildren(...evidence.map((line) => element("p", {}, line)));
    byId("prompt").replaceChildren(...this.#prompt());
    byId("options").replaceChildren(...this.#options());
    byId("whole").lastChild.textContent = this.wantsDocument ? "Passage" : "Whole document";
    const visible = {
      finder: this.inFull && !this.pair,
      more: !this.inFull,
      whole: this.#hasMore && !this.inFull,
      add: document.length,
      other: !this.isAdding,
      unsure: !this.isAdding,
      "bad-span": !this.isAdding,
      "reverse-pair": reverse_pair && this.inFull,
      words: !document.length && pieces.some(({ credit }) => credit),
    };
    for (const [part, isVisible] of Object.entries(visible)) byId(part).hidden = !isVisible;
    this.fit();
  }

  // The largest type in which the options and the text show whole. A text too long for any starts at its first entity.
  fit() {
    byId("question").classList.remove("tight");
    byId("question").classList.toggle("tight", hasMoreBelow(byId("options")) || byId("options").scrollTop > 0);
    const box = byId("sentence");
    for (const size of SIZES) {
      box.style.setProperty("--size", `${size}rem`);
      if (box.scrollHeight <= box.clientHeight) return;
    }
    const first = box.querySelector(":is(.head, .tail):not(.outside)");
    if (first) box.scrollTop += first.getBoundingClientRect().top - box.getBoundingClientRect().top - 36;
  }

  #document() {
    const nodes = [element("cite", {}, this.shown.title)];
    let hasSkipped = false;
    for (const { text, role, entity, in_passage, covered } of this.shown.document) {
      if (!in_passage && !this.#showsDocument) {
        hasSkipped ||= Boolean(text.trim());
        continue;
      }
      if (hasSkipped) nodes.push(element("span", { className: "quiet" }, " […] "));
      hasSkipped = false;
      const node = element(this.pair && entity ? "button" : "span", {}, text);
      if (this.pair) node.className = entity && entity === this.pair[0] ? "head" : "";
      else node.className = role;
      node.classList.toggle("mention", Boolean(entity) && !node.className);
      node.classList.toggle("outside", !in_passage);
      if (this.pair && entity) node.onclick = () => this.#pick(entity);
      nodes.push(node);
      for (const [other, name] of Object.entries(this.pair ? covered : {})) {
        const className = other === this.pair[0] ? "covered head" : "covered";
        nodes.push(element("button", { className, onclick: () => this.#pick(other) }, name));
      }
    }
    return nodes;
  }

  #pick(entity) {
    const [head] = this.pair;
    if (head === undefined) this.#change({ pair: [entity] });
    else if (head === entity) this.#change({ pair: [] });
    else this.page.open({ example: this.shown.id, pair: [head, entity] }, { isAdding: true });
  }

  #prompt() {
    const { queue } = this.shown;
    if (this.pair?.length) return ["Now click the other entity."];
    if (this.pair) return ["Click the entity that the fact is about."];
    if (this.isAdding) return ["Choose the facts to add. The pair's other facts stay."];
    const role = queue in ROLES ? [element("strong", {}, ROLES[queue])] : [];
    let text = this.#hasMore ? "passage" : "sentence";
    if (this.#showsDocument) text = "whole document";
    if (!this.inFull) return [...role, `Does the ${text} state this?`];
    if (this.isDenied && !this.#hasMore) return [...role, "Any of these instead?"];
    return [...role, `Choose all that the ${text} states.`];
  }

  #options() {
    if (this.pair) return [element("p", { className: "answers" }, keyButton("Escape", "Cancel", "Esc"))];
    if (!this.inFull) {
      const [claim] = this.statements;
      const asked = element("p", { id: "claim" }, statement(claim, this.shown), caption(claim));
      asked.dataset.relation = written(claim);
      return [asked, element("p", { className: "answers" }, keyButton("y", "Yes"), keyButton("n", "No"))];
    }
    const rows = this.statements.map((choice, at) => {
      const row = this.#row(choice, this.#keyAt(at), () => this.#toggle(choice));
      row.ariaPressed = String(this.ticked.has(choice));
      row.classList.toggle("denied", at === 0 && this.isDenied && !this.ticked.has(choice) && !this.#showsDocument);
      return row;
    });
    const none = this.isAdding ? keyButton("Escape", "Cancel", "Esc") : keyButton("n", "No relation");
    const last = this.ticked.size ? keyButton("Enter", "Save") : none;
    return [...rows, element("p", { className: "answers" }, last)];
  }

  #row(choice, key, onclick) {
    const text = [statement(choice, this.shown), caption(choice)];
    const row = element("button", { className: "option", onclick }, key ? kbd(key) : "", ...text);
    row.dataset.relation = written(choice);
    return row;
  }

  #closeSearch() {
    Object.assign(byId("search"), { value: "", ariaExpanded: "false" });
    byId("results").hidden = true;
    this.results.found = Promise.resolve([]);
  }

  #search() {
    const search = byId("search").value;
    if (!search.trim()) return this.#closeSearch();
    const found = send("/search", { search, example: this.shown.id }).then((choices) => this.#offerable(choices));
    this.results = { found, current: 0 };
    this.#drawResults();
  }

  async #drawResults() {
    const { found, current } = this.results;
    const row = (choice, at) =>
      Object.assign(
        this.#row(choice, at === current && "Enter", () => this.#add(choice)),
        { role: "option", ariaSelected: String(at === current) },
      );
    const elsewhere = this.shown.reverse_pair ? " The reverse pair is judged on its own: press Esc, and then r." : "";
    const rows = await found.then(
      (choices) => (choices.length ? choices.map(row) : [element("p", {}, "No relation matches. To name a new one, type new: before it.", elsewhere)]),
      (error) => [element("p", { className: "alert" }, error.message)],
    );
    if (found !== this.results.found) return;
    byId("results").replaceChildren(...rows);
    byId("results").hidden = false;
    byId("results").children[current].scrollIntoView({ block: "nearest" });
    byId("search").ariaExpanded = "true";
  }

  async #searchKey(event) {
    const { found, current } = this.results;
    if (event.isComposing) return;
    if (event.key === "Escape" || (event.key === "Enter" && !event.target.value.trim())) return focusMain();
    if (event.key === "Enter") {
      const choice = (await found.catch(() => []))[current];
      if (choice && found === this.results.found) this.#add(choice);
    } else if (["ArrowUp", "ArrowDown"].includes(event.key) && event.target.value.trim()) {
      this.results.current = stepped(event, current, byId("results").children.length);
      this.#drawResults();
    }
  }

  // A statement that is listed already keeps its one key.
  #add(found) {
    const text = (choice) => statement(choice, this.shown).textContent;
    const listed = this.statements.find((choice) => text(choice) === text(found));
    if (!listed) this.statements.push(found);
    this.ticked.add(listed ?? found);
    this.#closeSearch();
    this.#change({});
    if (!listed) byId("options").scrollTop = byId("options").scrollHeight;
  }
}

// Which relation a statement is, and whether its wording can be trusted.
function caption({ title, description, guideline, guessed }) {
  const guess = guessed ? [element("span", { className: "guess" }, "guessed wording"), " · "] : [];
  const meaning = guideline || description;
  const properties = { title: meaning, className: guideline && "guideline" };
  return element("small", properties, ...guess, [title, meaning].filter(Boolean).join(": "));
}

function keyButton(key, text, shownKey = key) {
  const button = element("button", { className: key === "Enter" ? "primary" : "" }, kbd(shownKey), " ", text);
  button.dataset.key = key;
  return button;
}

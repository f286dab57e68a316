// The reviewer's own verdicts, newest first, any of which they can reopen.
import { byId, element, sentence, stepped } from "./dom.js";
import { send } from "./server.js";

const dialog = byId("history-dialog");
const filter = byId("history-search");
const list = byId("history");
let shown = { entries: [], total: 0 };
let current = 0;
let fetching = null;

// `reopen` is called with the id of the verdict, if one is picked. It opens at once, so what is typed next is a filter.
export function pickFromHistory(reopen, whenSaved) {
  filter.value = dialog.returnValue = "";
  shown = { entries: [], total: 0 };
  list.replaceChildren();
  dialog.showModal();
  dialog.onclose = () => dialog.returnValue && reopen(Number(dialog.returnValue));
  whenSaved.then(() => fetchFrom(0));
}

async function fetchFrom(skip) {
  const mine = (fetching = send("/history", { search: filter.value, skip }));
  try {
    const { entries, total } = await mine;
    if (mine !== fetching) return;
    shown = { entries: [...shown.entries.slice(0, skip), ...entries], total };
    if (!skip) current = list.scrollTop = 0;
    const none = filter.value ? "None of your verdicts matches." : "You have given no verdict yet.";
    list.replaceChildren(...(total ? shown.entries.map(row) : [element("p", { className: "quiet" }, none)]));
  } catch (error) {
    shown = { entries: [], total: 0 };
    list.replaceChildren(element("p", { className: "alert" }, error.message));
  } finally {
    if (mine === fetching) fetching = null;
  }
}

function row(entry, at) {
  const when = new Date(entry.created).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const details = [entry.note && `“${entry.note}”`, entry.standing !== "stands" && entry.standing, when, entry.example];
  return element(
    "button",
    {
      className: "entry",
      role: "option",
      ariaSelected: String(at === current),
      onclick: () => dialog.close(entry.verdict),
    },
    element("span", { className: "quoted", dir: "auto" }, ...sentence(entry.pieces)),
    element("span", { className: "said" }, entry.answer),
    element("small", {}, details.filter(Boolean).join(" · ")),
  );
}

filter.oninput = () => fetchFrom(0);
filter.onkeydown = async (event) => {
  if (event.isComposing) return;
  if (event.key === "Escape") dialog.close();
  if (event.key === "Enter") {
    event.preventDefault();
    await fetching?.catch(() => {});
    if (shown.entries[current]) dialog.close(shown.entries[current].verdict);
  } else if (event.key.startsWith("Arrow") && shown.entries.length) {
    list.children[current].ariaSelected = "false";
    current = stepped(event, current, shown.entries.length);
    list.children[current].ariaSelected = "true";
    list.children[current].scrollIntoView({ block: "nearest" });
  }
};
list.onscroll = () => {
  const nearEnd = list.scrollHeight - list.scrollTop < 2 * list.clientHeight;
  if (nearEnd && !fetching && shown.entries.length < shown.total) fetchFrom(shown.entries.length);
};

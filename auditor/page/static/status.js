// Everything round the question: the lists, the counter, the rate so far, the last verdict, hints and errors.
import { send } from "./api.js";
import { byId, element, kbd } from "./dom.js";

// The rate moves only now and then, or it would tell whether one answer agreed with the label.
const RATE_EVERY = 10;
let rateFor = "";

export function showError(message = "") {
  byId("error").textContent = message;
  byId("error").hidden = !message;
}

export function say(text, { isHint = false } = {}) {
  byId("saved").textContent = byId("saved").title = text;
  byId("saved").classList.toggle("hint", isHint);
}

export const hint = (text) => say(text, { isHint: true });

// The first other list that has work, which Enter leads to from a finished one.
export const onward = (screen) => screen.queues.filter((each) => each.has_work && each.name !== screen.queue);

export function drawStatus(screen, openList) {
  const list = screen.queues.find((each) => each.name === screen.queue);
  drawLists(screen);
  Object.assign(byId("progress"), { max: list.total || 1, value: list.done, hidden: !list.total });
  byId("count").textContent = count(list);
  byId("caveat").textContent = byId("caveat").title = screen.caveat;
  byId("finished").hidden = Boolean(screen.question);
  if (!screen.question) drawFinished(screen, list, openList);
  drawRate(screen, list);
  say(lastVerdict(screen));
}

function drawLists({ queues, queue }) {
  const label = ({ title, done, total }) =>
    total > done ? `${title} (${(total - done).toLocaleString()} left)` : title;
  byId("queue").replaceChildren(...queues.map((each) => element("option", { value: each.name }, label(each))));
  byId("queue").value = queue;
}

function count({ done, total, has_work }) {
  if (total === null) return `${done.toLocaleString()} reviewed by you`;
  const counted = total ? `${done.toLocaleString()} of ${total.toLocaleString()}` : "";
  return done === total && has_work ? `${counted}, and a few again` : counted;
}

function drawFinished(screen, list, openList) {
  const finished = list.total === 0 ? `${list.title}: there are none.` : `${list.title}: nothing is left.`;
  byId("finished-title").textContent = screen.preparing ? `${screen.preparing}…` : finished;
  byId("onward").hidden = byId("finished-next").hidden = Boolean(screen.preparing);
  const button = ({ name, title }, at) =>
    element(
      "button",
      { className: at ? "" : "primary", onclick: () => openList(name) },
      ...(at ? [] : [kbd("Enter"), " "]),
      title,
    );
  byId("onward").replaceChildren(...onward(screen).map(button));
}

async function drawRate({ question }, list) {
  const wanted = list.name.startsWith("estimate")
    ? `${list.name} ${Math.floor(list.done / RATE_EVERY)} ${!question}`
    : "";
  if (wanted === rateFor) return;
  rateFor = wanted;
  const rate = wanted && (await send("/rate").catch(() => null));
  if (wanted !== rateFor) return;
  const percent = (share) => `${(100 * share).toFixed(1)}%`;
  byId("estimate").textContent = rate
    ? `Wrong labels so far: ${percent(rate.estimate)} (${percent(rate.low)} to ${percent(rate.high)})`
    : "";
}

function lastVerdict({ last, question }) {
  if (!last) return "";
  if (last.example === question?.id) return "Saved."; // a second look must not show the first
  return `Saved: ${last.answer}${last.standing === "ruled on" ? " A ruling stands above it." : ""}`;
}

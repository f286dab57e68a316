// Everything round the question: the steps, the counter, the rate so far, work in the background, hints and errors.
import { byId, element, kbd } from "./dom.js";
import { send } from "./server.js";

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

// `offset` steps away. From another list, the way on is to the changes.
export function stepFrom({ steps, place }, offset) {
  const at = steps.findIndex(({ name }) => name === place);
  return at < 0 ? steps.find(({ name }) => name === "changes") : steps[at + offset];
}

export function drawFrame(screen, { followsAnswer = false } = {}) {
  const list = screen.lists.find(({ name }) => name === screen.place);
  drawSteps(screen);
  Object.assign(byId("progress"), { max: list?.total || 1, value: list?.done ?? 0, hidden: !list?.total });
  byId("count").textContent = list ? count(list) : "";
  byId("caveat").textContent = byId("caveat").title = screen.caveat;
  Object.assign(byId("habit"), { textContent: screen.habit, hidden: !screen.habit });
  document.querySelector("footer [data-key=z]").hidden = !screen.last && !screen.question;
  drawRate(list, followsAnswer);
  say(lastVerdict(screen));
}

function drawSteps(screen) {
  const { steps, lists, place } = screen;
  const link = ({ name, title, left, is_done }, at) =>
    element(
      "a",
      { href: `#${name}`, ariaCurrent: name === place ? "step" : null, className: is_done ? "done" : "" },
      element("b", {}, is_done ? "✓" : `${at + 1}`),
      title,
      element("small", {}, left ? `${left.toLocaleString()} left` : ""),
    );
  byId("steps").replaceChildren(...steps.map(link));
  const others = lists.filter((list) => !steps.some(({ name }) => name === list.name));
  const option = ({ name, title, done, total }) =>
    element("option", { value: name }, total > done ? `${title} (${(total - done).toLocaleString()} left)` : title);
  byId("lists").replaceChildren(element("option", { value: "", hidden: true }, "Other lists"), ...others.map(option));
  byId("lists").value = others.some(({ name }) => name === place) ? place : "";
  byId("lists").classList.toggle("current", Boolean(byId("lists").value));
  const next = stepFrom(screen, 1);
  byId("onward").hidden = !next;
  byId("onward").replaceChildren(`Next: ${next?.title} `, kbd("→"));
}

function count({ title, done, total, has_work }) {
  if (total === null) return `${title}: ${done.toLocaleString()} reviewed by you`;
  const counted = `${title}: ${done.toLocaleString()} of ${total.toLocaleString()}`;
  return done === total && has_work ? `${counted}, and a few again` : counted;
}

// Once only second looks are left, each of them may move the rate, so it waits for the last.
async function drawRate(list, followsAnswer) {
  const isRunning = list?.name.startsWith("estimate") && list.done < list.total;
  const wanted = isRunning ? `${list.name} ${Math.floor(list.done / RATE_EVERY)}` : "";
  if (followsAnswer && wanted === rateFor) return;
  rateFor = wanted;
  const rate = wanted && (await send("/rate").catch(() => ""));
  if (wanted === rateFor) byId("rate").innerHTML = rate;
}

function lastVerdict({ last, question }) {
  if (!last) return "";
  if (last.example === question?.id) return "Saved."; // a second look must not show the first
  return `Saved: ${last.answer}${last.standing === "ruled on" ? " A ruling stands above it." : ""}`;
}

export function drawActivity({ job, task, share, seconds_left, failure }) {
  const left = seconds_left === null ? "" : `, about ${duration(seconds_left)} left`;
  byId("activity").hidden = !job;
  byId("activity-text").textContent = task ? `${job}. ${task}: ${Math.floor(100 * share)}%${left}` : `${job}…`;
  if (share === null) byId("activity-bar").removeAttribute("value");
  else byId("activity-bar").value = share;
  byId("failure").hidden = !failure;
  byId("failure-text").textContent = failure;
}

function duration(seconds) {
  if (seconds < 90) return `${5 * Math.ceil(seconds / 5) || 5} seconds`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} minutes` : `${(seconds / 3600).toFixed(1)} hours`;
}

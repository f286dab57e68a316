// Talking to the server, and what the browser keeps meanwhile: who is reviewing, and any answer that is not stored yet.
import { dropDraft, noteOn } from "./drafts.js";

const { audit } = document.body.dataset;
const NAME = "auditor-reviewer";
const UNSAVED = `${audit} unsent `;
const YEAR = 365 * 24 * 3600;
const OUTDATED = 409;
const WRONG_AUDIT = 421;
const SAVE_SECONDS = 4;

// The server understood, and said no. Sending the same again will not help.
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.isOutdated = status === OUTDATED;
  }
}

// Each tab has its own name. A cookie suggests it, since it alone is shared between ports.
export const reviewer = {
  get name() {
    return sessionStorage.getItem(NAME) ?? "";
  },
  set name(name) {
    sessionStorage.setItem(NAME, name);
    document.cookie = `${NAME}=${encodeURIComponent(name)}; max-age=${YEAR}; samesite=strict`;
  },
  get lastName() {
    const cookie = document.cookie.split("; ").find((each) => each.startsWith(`${NAME}=`));
    return decodeURIComponent(cookie?.slice(NAME.length + 1) ?? "");
  },
  get givesSecondOpinions() {
    return localStorage.getItem(`${audit} second opinions`) === "true";
  },
  set givesSecondOpinions(wanted) {
    localStorage.setItem(`${audit} second opinions`, wanted);
  },
};

export async function send(path, fields = {}, seconds = 30) {
  const place = location.hash.slice(1).replace(/[^\w-]/g, "");
  const sender = { audit, place, reviewer: reviewer.name, second_opinions: reviewer.givesSecondOpinions };
  let response, reply;
  try {
    response = await fetch(path, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ ...sender, ...fields }),
      signal: AbortSignal.timeout(1000 * seconds),
    });
    reply = await response.json();
  } catch {
    throw new Error("The server does not answer. If it has stopped, run the same command again.");
  }
  if (response.ok) return reply;
  const mayPass = response.status >= 500 || response.status === WRONG_AUDIT;
  throw mayPass ? new Error(reply.error) : new Refusal(reply.error, response.status);
}

const unsaved = () =>
  Object.keys(localStorage)
    .filter((key) => key.startsWith(UNSAVED))
    .sort();
const kept = (key) => JSON.parse(localStorage.getItem(key));
const lastUnsaved = () => unsaved().map(kept).findLast((each) => each?.reviewer === reviewer.name);

export const hasUnsaved = () => unsaved().length > 0;

// An answer is kept until the server confirms it. Its token lets it be sent any number of times.
export function keep(fields) {
  const token = crypto.randomUUID();
  const request = { token, reviewer: reviewer.name, ...fields };
  localStorage.setItem(`${UNSAVED}${Date.now()} ${token}`, JSON.stringify(request));
}

// An undo waits as an answer does. It is of the answer that still waits, which may have arrived, or else of `verdict`.
// Returns whether there is anything to undo.
export function keepUndo(verdict) {
  const last = lastUnsaved();
  if (!last && !verdict) return false;
  if (!last?.isUndo) keep(last ? { isUndo: true, token: last.token } : { isUndo: true, verdict });
  return true;
}

// In the order that they were given. Returns the screen that follows, if there was anything to send.
export async function sendUnsaved() {
  let next;
  for (const key of unsaved()) {
    const request = kept(key);
    if (!request) continue; // another tab has just sent it
    try {
      const reply = await send(request.isUndo ? "/undo" : "/verdict", request, SAVE_SECONDS);
      next = request.reviewer === reviewer.name ? reply : undefined;
    } catch (error) {
      if (!(error instanceof Refusal)) {
        const kind = lastUnsaved()?.isUndo ? "undo" : "answer";
        throw new Error(`NOT SAVED. ${error.message} Your ${kind} is kept, and is sent as soon as it can be.`);
      }
      localStorage.removeItem(key);
      throw Object.assign(error, { message: `NOT SAVED. ${error.message}`, answer: request });
    }
    localStorage.removeItem(key);
    dropDraft(noteOn(request.example));
  }
  return next;
}

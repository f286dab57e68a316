// An answer stays in the browser until the server confirms it. Its token lets it be sent any number of times.
import { asker, Refusal, send } from "./api.js";
import { draftKey, drafts, unsaved } from "./memory.js";

const SAVE_SECONDS = 4;

export const hasUnsaved = () => Object.keys(unsaved.all()).length > 0;

export function save(fields) {
  const answer = { ...asker(), ...fields };
  const isRetry = JSON.stringify(Object.values(unsaved.all()).at(-1)) === JSON.stringify(answer);
  if (!isRetry) unsaved.set(crypto.randomUUID(), answer);
  return flush();
}

// Sends what is waiting, oldest first, and returns the server's reply to the last.
export async function flush() {
  const waiting = Object.entries(unsaved.all());
  let reply;
  for (const [at, [token, answer]] of waiting.entries()) {
    const key = draftKey(answer.reviewer, answer.example);
    const isReplaced = waiting.slice(at + 1).some(([, later]) => draftKey(later.reviewer, later.example) === key);
    try {
      // An answer that got no reply may have been stored all the same, so one that was replaced is withdrawn.
      reply = await send("/verdict", { ...answer, token }, SAVE_SECONDS);
      if (isReplaced) await send("/undo", { reviewer: answer.reviewer, verdict: reply.verdict }, SAVE_SECONDS);
      drafts.set(key, undefined);
    } catch (error) {
      if (!(error instanceof Refusal)) {
        throw new Error(`NOT SAVED. ${error.message} Your answer is kept here, and Enter sends it again.`);
      }
      unsaved.set(token, undefined);
      if (!isReplaced) throw Object.assign(error, { message: `NOT SAVED. ${error.message}` });
    }
    unsaved.set(token, undefined);
  }
  return reply;
}

// Requests to the server.
import { byId } from "./dom.js";
import { settings, thisTab } from "./memory.js";

const WRONG_AUDIT = 421;

// The server understood, and said no. Sending the same again will not help.
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.outdated = status === 409;
  }
}

export function asker() {
  return {
    audit: document.body.dataset.audit,
    reviewer: thisTab.get("name"),
    queue: byId("queue").value || (settings.get("queue") ?? ""),
    second_opinions: byId("second-opinions").checked,
  };
}

export async function send(path, fields = {}, seconds = 20) {
  let response, reply;
  try {
    response = await fetch(path, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ ...asker(), ...fields }),
      signal: AbortSignal.timeout(1000 * seconds),
    });
    reply = await response.json();
  } catch {
    throw new Error("The server does not answer. If it has stopped, run “auditor review” again.");
  }
  if (response.ok) return reply;
  const mayPass = response.status >= 500 || response.status === WRONG_AUDIT;
  throw mayPass ? new Error(reply.error) : new Refusal(reply.error, response.status);
}

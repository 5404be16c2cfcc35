// Calls to the service. Addresses are relative, so the page also works under a proxy's prefix.

import { keyHeader, signIn, storedKey } from "./key.js";

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export function address(route, query = {}) {
  const url = new URL(route, location.href);
  url.search = new URLSearchParams(query);
  return url.href;
}

// A call that lacks the key waits until the user has given it, and then goes on.
export async function call(route, { query, body, headers, signal } = {}) {
  for (;;) {
    const key = storedKey();
    const request = { method: body ? "POST" : "GET", headers: { ...headers, ...keyHeader(key) }, body, signal };
    const response = await fetch(address(route, query), request).catch(() => {
      throw new Refusal("The server did not answer. Is it still running?");
    });
    if (response.ok) return response;
    const problem = await response.json().catch(() => ({}));
    if (response.status !== 401) {
      throw new Refusal(problem.detail ?? `The server answered ${response.status}.`, response.status);
    }
    await signIn(key);
  }
}

export const json = async (route, options) => (await call(route, options)).json();
export const blob = async (route, options) => (await call(route, options)).blob();

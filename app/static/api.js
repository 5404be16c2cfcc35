// Calls to the service. Addresses are relative, so the page also works under a proxy's prefix.

// The page asks for everything from this score up, and its slider filters without another call.
export const LEAST_SCORE = 0.05;

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function call(address, options) {
  let response;
  try {
    response = await fetch(address, options);
  } catch {
    throw new Refusal("The server did not answer. Is it still running?");
  }
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(problem.detail ?? `The server answered ${response.status}.`, response.status);
}

async function send(route, picture, key) {
  // A header holds bytes, so a key goes as its UTF-8.
  const headers = key ? { "X-API-Key": String.fromCharCode(...new TextEncoder().encode(key)) } : {};
  return (await call(`${route}?min_score=${LEAST_SCORE}`, { method: "POST", body: picture, headers })).json();
}

export const detect = (picture, key) => send("detect", picture, key);
export const explain = (picture, key) => send("demo/explain", picture, key);
export const config = async () => (await call("demo/config")).json();
export const sample = async () => new File([await (await call("demo/static/street.jpg")).blob()], "street.jpg");

export function curl(name, threshold, needsKey) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const address = new URL(`detect?min_score=${threshold}`, location.href).href;
  const key = needsKey ? ' -H "X-API-Key: $STREETPOOL_API_KEY"' : "";
  return `curl${key} --data-binary ${quoted(`@./${name}`)} ${quoted(address)}`;
}

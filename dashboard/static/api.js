// Requests, and the place in the page, which lives in the address so that it can be shared.

/** `status` is 0 when the server didn't answer, and 202 while it works the answer out. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

const TIMEOUT_MS = 30_000;

const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

export async function request(path, values = {}, options = {}) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`v1/${path}?${query(values)}`, { headers, ...options }).catch(() => {
    throw new Refusal(0, "The server doesn't answer.");
  });
  if (response.status === 200) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(response.status, problem.detail ?? `The server answered ${response.status}.`);
}

export const get = async (path, values) =>
  (await request(path, values, { signal: AbortSignal.timeout(TIMEOUT_MS) })).json();

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** An address for another view of the same period. */
export function link(values) {
  const { window, as_of } = place();
  return `#${query({ window, as_of, ...values })}`;
}

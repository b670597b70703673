// Requests to the aggregator. Paths are relative, so that they work behind any proxy's prefix.

const TOKEN_HEADER = "X-Nodetopo-Authorization"; // the API server's service proxy drops Authorization
const TIMEOUT_SECONDS = 30;

let token = "";

/** Browsers call https and loopback secure. */
export const maySendToken = window.isSecureContext;

export function useToken(text) {
  token = maySendToken ? text : "";
}

/** `status` is 0 where the aggregator did not answer. */
class Failure extends Error {
  constructor(status, message, { sentToken = false, line } = {}) {
    super(message.replace(/\.$/, ""));
    this.status = status;
    this.sentToken = sentToken;
    this.line = line;
  }
}

/** GET, or POST if there is a body. It returns the document or throws a Failure. */
export async function request(path, { body, signal }) {
  const headers = { Accept: "application/json" };
  if (token) headers[TOKEN_HEADER] = `Bearer ${token}`;
  if (body !== undefined) headers["Content-Type"] = "application/yaml";
  const timeout = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
  let response, text;
  try {
    response = await fetch(`api/v1/${path}`, {
      method: body === undefined ? "GET" : "POST",
      headers,
      body,
      cache: "no-store",
      redirect: "error", // the token would follow a redirect to anywhere
      signal: AbortSignal.any([signal, timeout]),
    });
    text = await response.text();
  } catch {
    throw new Failure(0, timeout.aborted ? `no answer within ${TIMEOUT_SECONDS} s` : "the connection failed");
  }
  const answer = parse(text);
  if (response.ok && answer) return answer;
  // The API server's own failures are of the kind Status: then the request never reached the aggregator.
  const reached = answer && answer.kind !== "Status";
  const message = answer?.message ?? (response.ok ? "the answer is not JSON" : `HTTP status ${response.status}`);
  throw new Failure(reached ? response.status : 0, String(message), {
    sentToken: TOKEN_HEADER in headers,
    line: answer?.line,
  });
}

function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

export const withQuery = (path, query) =>
  `${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`.replace(/\?$/, "");

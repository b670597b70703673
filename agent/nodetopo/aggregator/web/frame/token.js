// The prompt for a bearer token, under --auth=kubernetes.

import { maySendToken, useToken } from "../data/api.js";
import { byId, render } from "../shared/dom.js";

export const needsToken = (failure) => failure?.status === 401 || failure?.status === 403;

export function watchToken(onToken) {
  byId("token-form").hidden = !maySendToken;
  byId("token-insecure").hidden = maySendToken;
  byId("token-form").addEventListener("submit", (event) => {
    event.preventDefault();
    const token = byId("token-text")
      .value.trim()
      .replace(/^bearer\s+/i, "");
    const plausible = /^[!-~]+$/.test(token);
    byId("token-refusal").textContent = plausible ? "" : "A token has no spaces, and only ASCII characters.";
    if (!plausible) return;
    byId("token-text").value = "";
    useToken(token);
    onToken();
  });
}

export function drawToken(failure) {
  const prompt = byId("token");
  const opens = prompt.hidden && needsToken(failure);
  prompt.hidden = !needsToken(failure);
  // Someone who is at work further down keeps the focus, or their next keys would land in the token.
  if (opens && !byId("main").contains(document.activeElement)) byId("token-text").focus();
  if (needsToken(failure) && failure.sentToken) render(byId("token-refusal"), `Refused: ${failure.message}.`);
}

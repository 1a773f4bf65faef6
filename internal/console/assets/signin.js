import { post } from "./api.js";
import { fill, h } from "./dom.js";
import { session } from "./session.js";
import { messageOf } from "./widgets.js";

/** @param {string} why */
export function signInPage(why) {
  const token = h("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "off", "aria-label": "Token", placeholder: "Token" });
  const problem = h("p", { class: "problem", role: "alert" }, why && messageOf(why));
  const submit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    try {
      session.set(await post("/sessions", {}, token.value.trim()));
    } catch (error) {
      fill(problem, messageOf(error));
    }
  };
  return h("div", "card sign-in",
    h("img", { src: "icon.svg", alt: "" }), h("h1", "", "Sign in to Berth"),
    h("p", "muted", "Run this, and open the link that it prints."), h("pre", "snippet", "berth console"),
    h("p", "divider", "or paste a token"), h("form", { submit }, token, h("button", "button primary", "Sign in")), problem);
}

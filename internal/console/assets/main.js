import { get, post, refused, request } from "./api.js";
import { decisionsPage } from "./decisions.js";
import { fill, h, plain } from "./dom.js";
import { fleetPage } from "./fleet.js";
import { icon } from "./icons.js";
import { connection } from "./live.js";
import { currentRoute, to } from "./routes.js";
import { forgetCommands } from "./run.js";
import { session } from "./session.js";
import { signInPage } from "./signin.js";
import { themeButton } from "./theme.js";
import { ask, badge, button, empty, messageOf, region, toast, toasts } from "./widgets.js";
import { workspacePage } from "./workspace.js";
import { workspacesPage } from "./workspaces.js";

const navigation = h("nav", { "aria-label": "Console" });
const identity = h("div", "identity");
const main = h("main", { tabindex: -1 });
let page = new AbortController();

/** @param {Berth.Status} status */
function showIdentity({ caller, tenant, token }) {
  const leave = button(icon("leave"), () => session.set(undefined), "quiet square");
  leave.title = leave.ariaLabel = "Sign out";
  fill(identity, token?.read_only && badge("read-only", "warn"), h("span", "caller", h("b", "", caller), h("span", "muted", ` · ${tenant}`)), leave);
}

/** @param {AbortSignal} signal @returns {[title: string, content: import("./dom.js").Child]} */
function choosePage(signal) {
  const { path: [section, name, tab], query } = currentRoute();
  if (!section) return ["Fleet", fleetPage(signal)];
  if (section === "decisions") return ["Decisions", decisionsPage(signal, query)];
  if (section === "workspaces") return name ? [name, workspacePage(signal, name, tab, query)] : ["Workspaces", workspacesPage(signal)];
  return ["Not found", empty("alert", "There is no such page", h("a", { href: to.fleet }, "Go to the fleet"))];
}

/** @param {string} why The reason that the last session ended. */
function show(why = "") {
  page.abort();
  const { signal } = (page = new AbortController());
  document.querySelector("dialog")?.close();
  if (!session.current) {
    document.title = "Sign in · Berth";
    fill(navigation);
    fill(identity);
    fill(main, signInPage(why));
    return;
  }
  /** @type {[import("./icons.js").Icon, string, string][]} */
  const sections = [["fleet", "Fleet", to.fleet], ["workspaces", "Workspaces", to.workspaces], ["shield", "Decisions", to.decisions()]];
  const here = `#/${currentRoute().path[0] ?? ""}`;
  fill(navigation, sections.map(([name, label, href]) => h("a", { href, "aria-current": href === here && "page" }, icon(name), label)));
  fill(main, region(signal, async () => {
    showIdentity((session.status ??= await get("/status", {}, signal)));
    const [title, content] = choosePage(signal);
    document.title = `${plain(title)} · Berth`;
    return content;
  }, "page"));
}

/** @param {Berth.Session} of */
async function whose(of) {
  /** @type {Berth.Status} */
  const { caller, tenant, token } = await (await request("/status", { token: of.token })).json();
  return token ? `${caller} of the tenant ${tenant}` : `${caller} of the tenant ${tenant}, with no token`;
}

/** Any site can open a link, so none makes a signed-in user somebody else unasked. @param {Berth.Session} next */
async function offer(next) {
  const present = session.current && (await whose(session.current).catch((error) => (refused(error, "unauthorized") ? undefined : Promise.reject(error))));
  const offered = present && (await whose(next));
  if (offered === present) return session.set(next);
  show();
  ask({
    title: "Sign in as somebody else?", verb: "Switch", action: () => session.set(next),
    text: `You are ${present}. This link makes you ${offered}, in every tab. Switch only if you asked for the link.`,
  });
}

// A link's code leaves the address at once, and is traded for a session.
async function visit() {
  const { login } = currentRoute().query;
  if (!login) return show();
  history.replaceState(null, "", location.hash.split("?")[0]);
  try {
    await offer(await post("/sessions", {}, login));
  } catch (error) {
    if (session.current) toast(messageOf(error), "bad");
    show(messageOf(error));
  }
}

session.onChange = (why) => {
  session.status = undefined;
  forgetCommands();
  show(why);
};
addEventListener("hashchange", async () => {
  await visit();
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
});

fill(document.body,
  button("Skip to the content", () => main.focus(), "skip"),
  h("header", "bar", h("div", "bar-content", h("a", { class: "brand", href: to.fleet }, h("img", { src: "icon.svg", alt: "" }), "Berth"), navigation, identity, themeButton())),
  connection, main, toasts);
visit();

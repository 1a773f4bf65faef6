// A session is kept in the origin's storage, and not in a cookie, which every port of the host would be sent.

const key = "berth.session";

/** @returns {Berth.Session | undefined} */
function stored() {
  try {
    return JSON.parse(localStorage.getItem(key) ?? "");
  } catch {
    return undefined;
  }
}

export const session = {
  current: stored(),
  /** It is known once a page is shown. @type {Berth.Status | undefined} */
  status: undefined,
  /** @type {(why: string) => void} */
  onChange: () => {},

  /** @param {Berth.Session | undefined} next @param {string} why */
  set(next, why = "") {
    this.current = next;
    try {
      if (next) localStorage.setItem(key, JSON.stringify(next));
      else localStorage.removeItem(key);
    } catch {
      // With storage turned off, the session lasts as long as the page.
    }
    this.onChange(why);
  },

  get readOnly() {
    return this.status?.token?.read_only === true;
  },
};

addEventListener("storage", (event) => {
  if (event.key !== key) return;
  session.current = stored();
  session.onChange("");
});

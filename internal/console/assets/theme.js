import { icon } from "./icons.js";
import { button } from "./widgets.js";

const key = "berth.theme";
const { dataset } = document.documentElement;

/** Returns a button that switches between the system's theme and the other. */
export function themeButton() {
  try {
    dataset.theme = localStorage.getItem(key) ?? "";
  } catch {
    // With storage turned off, the system's theme holds.
  }
  const element = button(icon("theme"), () => {
    const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
    localStorage.setItem(key, (dataset.theme = dataset.theme === other ? "" : other));
  }, "quiet square");
  element.title = element.ariaLabel = "Switch between light and dark";
  return element;
}
